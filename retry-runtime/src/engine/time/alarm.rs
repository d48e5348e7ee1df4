//! The timer that bounds a running attempt. It is set far more often than it goes off.

use std::task::{Context, Poll, ready};

use super::host::ReusedTimer;
use super::moment::Moment;
use super::sleeper::{Purpose, Timer};
use super::{clock, simulation, timer};

/// It is only set once its attempt has to wait, and its end may then move later.
#[derive(Default)]
pub(crate) enum Alarm {
    #[default]
    Unset,
    Reused(ReusedTimer),
    /// For where the host has no timer to reuse. It holds the time that it is set for.
    Fresh(Moment, Timer),
}

impl Alarm {
    #[inline]
    pub(crate) fn is_set(&self) -> bool {
        !matches!(self, Self::Unset)
    }

    /// Is ready at `end`. `start` is when the time began to count.
    pub(crate) fn poll(&mut self, start: Moment, end: Moment, cx: &mut Context<'_>) -> Poll<()> {
        if !self.is_set() && !simulation::is_entered() {
            if let Some(timer) = ReusedTimer::take(start, end, cx.waker()) {
                *self = Self::Reused(timer);
            }
        }
        if let Self::Reused(timer) = self {
            if let Some(polled) = timer.poll(end, cx) {
                return polled;
            }
        }
        self.poll_fresh(end, cx)
    }

    /// Progress moves the end on, often with every item. The timer follows once it has gone off.
    #[cold]
    fn poll_fresh(&mut self, end: Moment, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            if let Self::Fresh(set_for, timer) = self {
                ready!(timer.as_mut().poll(cx));
                if *set_for >= end {
                    return Poll::Ready(());
                }
            }
            let timer = timer::start(Purpose::Timeout, end.since(clock::now()));
            *self = Self::Fresh(end, timer);
        }
    }
}
