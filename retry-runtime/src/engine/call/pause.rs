//! A wait that is under way. It goes in legs, each with one timer.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::engine::guard::WakeUp;
use crate::engine::policy::Limits;
use crate::engine::span::Span;
use crate::engine::time::clock::Moment;
use crate::engine::time::timer::{self, Purpose, Timer};

pub(super) struct Pause {
    pub(super) waits_for: WaitsFor,
    pub(super) length: Span,
    pub(super) ends: Moment,
    pub(super) has_deadline: bool,
    /// The end of the latest leg that was waited out.
    pub(super) reached: Moment,
    timer: Option<(Leg, Timer)>,
    /// The leg that the function's own `sleep` is timing.
    pub(super) own_leg: Option<Leg>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum WaitsFor {
    Backoff,
    /// An open breaker, or a limiter that has refused a worker.
    Guard,
    Queue,
}

#[derive(Clone, Copy)]
pub(super) struct Leg {
    pub(super) wake_up: WakeUp,
    /// `Duration::MAX` if only a waker can end it.
    pub(super) length: Duration,
}

impl Pause {
    #[inline]
    pub(super) fn new(waits_for: WaitsFor, now: Moment, length: Span, limits: &Limits) -> Self {
        Self {
            waits_for,
            length,
            ends: now.plus_span(length),
            has_deadline: limits.time_left != Span::MAX,
            reached: Moment::LONG_AGO,
            timer: None,
            own_leg: None,
        }
    }

    pub(super) fn in_queue() -> Self {
        Self::new(
            WaitsFor::Queue,
            Moment::LONG_AGO,
            Span::ZERO,
            &Limits::default(),
        )
    }

    /// Time spent in `on_retry` and in listeners comes off the wait, which keeps its end inside the
    /// deadline.
    pub(super) fn rest(&self, now: Moment) -> WakeUp {
        WakeUp {
            now: now
                .max(self.reached)
                .max(self.ends.minus(self.length.duration())),
            at: Some(self.ends),
            is_for_time: true,
            reads_flag: true,
        }
    }

    /// Gives the leg that has passed. The timer of an earlier poll goes on if it has the same end.
    pub(super) fn poll_timer(&mut self, leg: Leg, cx: &mut Context<'_>) -> Poll<Leg> {
        let key = |leg: &Leg| {
            (
                leg.wake_up.at,
                leg.wake_up.is_for_time,
                leg.wake_up.reads_flag,
            )
        };
        self.timer.take_if(|(set, _)| key(set) != key(&leg));
        if leg.length == Duration::MAX {
            return Poll::Pending;
        }
        let start = || (leg, timer::start(leg.purpose(), leg.length));
        let (set, timer) = self.timer.get_or_insert_with(start);
        ready!(timer.as_mut().poll(cx));
        let passed = *set;
        self.timer = None;
        Poll::Ready(passed)
    }
}

impl Leg {
    /// A flag wakes nobody, so it has to be read at an `interval`.
    pub(super) fn new(wake_up: WakeUp, interval: Duration) -> Self {
        let interval = if wake_up.reads_flag {
            interval
        } else {
            Duration::MAX
        };
        let whole = wake_up
            .at
            .map_or(Duration::MAX, |end| end.since(wake_up.now));
        Self {
            wake_up,
            length: whole.min(interval),
        }
    }

    pub(super) fn purpose(&self) -> Purpose {
        if self.wake_up.is_for_time {
            Purpose::Delay
        } else {
            Purpose::Queue
        }
    }
}
