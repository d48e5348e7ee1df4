//! The time that an attempt has, and which of the deadlines around it binds it.

use std::time::Duration;

use crate::engine::scope::{self, Inherited};
use crate::engine::span::Span;
use crate::engine::time::clock::{self, Deadline, Moment, sooner};

/// An attempt that ran for less than this part of its normal time says nothing about the service.
const TOO_LITTLE_IS_ONE_IN: u32 = 10;

/// Which of its call's attempts one is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Turn {
    /// The call's first attempt.
    First,
    /// One that follows a failure.
    Retry,
    /// One that runs beside a slow attempt. It neither probes a breaker nor waits in a queue.
    Hedge,
}

/// The clocks of one attempt.
#[derive(Clone, Copy)]
pub struct Times {
    /// That of its own call.
    pub(crate) deadline: Option<Deadline>,
    /// The function's, or an override's.
    pub(crate) timeout: Option<Span>,
    /// It is only known if a limit depends on it. In a stream, it is when the present silence
    /// began.
    pub(crate) started: Option<Moment>,
    pub(crate) turn: Turn,
    pub(crate) is_poll: bool,
    /// The timeout has ended the attempt.
    pub(crate) is_cut_off: bool,
    /// The attempt has opened the source of a stream.
    pub(crate) has_source: bool,
    /// The call has `reset_after`, and so has to note when each attempt starts.
    pub(super) is_timed: bool,
    /// The deadline has just begun, so its start also serves as that of the first attempt.
    pub(super) is_fresh: bool,
}

impl Times {
    /// Those of a function that has no limit of its own.
    pub const UNLIMITED: Self = Self {
        deadline: None,
        timeout: None,
        started: None,
        turn: Turn::First,
        is_poll: false,
        is_cut_off: false,
        has_source: false,
        is_timed: false,
        is_fresh: false,
    };

    /// The deadline of its own call, or of one around it.
    #[inline]
    pub(crate) fn soonest_deadline(&self) -> Option<Deadline> {
        sooner(self.deadline, scope::read(|inherited| inherited.deadline))
    }

    /// The deadline that shortens its timeout. Without a timeout, that only bounds its wait in a
    /// queue.
    #[inline]
    pub(crate) fn binding_deadline(&self) -> Option<Deadline> {
        if self.timeout.is_some() {
            self.strict_deadline()
        } else {
            self.soonest_deadline()
        }
    }

    /// The deadline that the attempt may not outlast. A first attempt outlasts that of its callers,
    /// and each look of a poll outlasts the poll's own.
    #[inline]
    fn strict_deadline(&self) -> Option<Deadline> {
        let turn = self.turn;
        sooner(
            self.own_strict_deadline(),
            scope::read(move |inherited| of_callers(turn, inherited)),
        )
    }

    #[inline]
    pub(super) fn strict_deadline_under(&self, inherited: &Inherited) -> Option<Deadline> {
        sooner(self.own_strict_deadline(), of_callers(self.turn, inherited))
    }

    #[inline]
    fn own_strict_deadline(&self) -> Option<Deadline> {
        self.deadline.filter(|_| !self.is_poll)
    }

    /// The deadline that the body is told of. An attempt that is meant to outlast a deadline which
    /// has passed must not look as if it had no time at all.
    #[inline]
    pub(crate) fn deadline_for_body(&self) -> Option<Moment> {
        let binding = self.binding_deadline()?;
        let strict = self.strict_deadline();
        let is_outlasted = Some(binding) != strict && binding.end <= clock::now();
        if is_outlasted {
            strict.map(|strict| strict.end)
        } else {
            Some(binding.end)
        }
    }

    /// Whether a deadline that another process has set has passed.
    pub(crate) fn is_past_outside_deadline(&self) -> bool {
        let Some(outside) = scope::read(|inherited| inherited.outside_deadline) else {
            return false;
        };
        // An attempt that is cut off has met the deadline that shortened its timeout, or has had
        // all of its timeout.
        let deadline = if self.is_cut_off {
            self.binding_deadline()
        } else {
            self.soonest_deadline()
        };
        deadline.is_some_and(|deadline| deadline.end == outside) && clock::now() >= outside
    }

    /// Whether a deadline passed before the attempt had a fair chance. That covers our `timeout`,
    /// that of a call inside, and a socket's that was set from `time_left`.
    pub(crate) fn had_too_little_time(&self) -> bool {
        let Some(started) = self.started else {
            return false;
        };
        let Some(deadline) = self.binding_deadline() else {
            return false;
        };
        let now = clock::now();
        let normal = deadline
            .length()
            .min(self.timeout.map_or(Duration::MAX, Span::duration));
        now >= deadline.end && now.since(started) < normal / TOO_LITTLE_IS_ONE_IN
    }
}

#[inline]
fn of_callers(turn: Turn, inherited: &Inherited) -> Option<Deadline> {
    // The cutoff is one of the deadlines, so the soonest of those is never after it.
    let of_retry = inherited.deadline.filter(|_| turn != Turn::First);
    of_retry.or(inherited.cutoff)
}
