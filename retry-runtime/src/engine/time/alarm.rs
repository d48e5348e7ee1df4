//! The timer that bounds a running attempt. It is set far more often than it goes off.

use std::mem::ManuallyDrop;
use std::task::{Context, Poll, ready};

use super::host::ReusedTimer;
use super::moment::Moment;
use super::sleeper::{Purpose, Timer};
use super::{clock, simulation, timer};

/// It is only set once its attempt has to wait, and its end may then move later.
///
/// It is dropped by hand, so that a call which has not set it only pays for one test.
#[derive(Default)]
pub(crate) struct Alarm(ManuallyDrop<Setting>);

#[derive(Default)]
enum Setting {
    #[default]
    Unset,
    Reused(ReusedTimer),
    /// For where the host has no timer to reuse. It holds the time that it is set for.
    Fresh(Box<(Moment, Timer)>),
}

impl Alarm {
    #[inline]
    pub(crate) fn is_set(&self) -> bool {
        !matches!(*self.0, Setting::Unset)
    }

    #[inline(never)]
    pub(crate) fn unset(&mut self) {
        if let Setting::Reused(timer) = std::mem::take(&mut *self.0) {
            timer.keep_for_next_attempt();
        }
    }

    /// Is ready at `end`. `start` is when the time began to count.
    #[inline(never)]
    pub(crate) fn poll(&mut self, start: Moment, end: Moment, cx: &mut Context<'_>) -> Poll<()> {
        if !self.is_set() && !simulation::is_entered() {
            self.0 = ManuallyDrop::new(
                ReusedTimer::take(start, end, cx.waker()).map_or(Setting::Unset, Setting::Reused),
            );
        }
        if let Setting::Reused(timer) = &mut *self.0 {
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
            if let Setting::Fresh(fresh) = &mut *self.0 {
                let (set_for, timer) = &mut **fresh;
                ready!(timer.as_mut().poll(cx));
                if *set_for >= end {
                    return Poll::Ready(());
                }
            }
            let timer = timer::start(Purpose::Timeout, end.since(clock::now()));
            *self.0 = Setting::Fresh(Box::new((end, timer)));
        }
    }
}

impl Drop for Alarm {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_set() {
            self.unset();
        }
    }
}
