//! What a call remembers, for sync and async alike.
//!
//! A call only leaves `Idle` when an attempt fails or something is watching. This is not generic, so a program holds
//! one copy of it.

use std::cell::OnceCell;
use std::task::Poll;
use std::time::Duration;

use super::{Options, RetryInfo, Site};
use crate::classify::Failure;
use crate::engine::Reason;
use crate::engine::policy::Schedule;
use crate::events::guards::WatchedBreaker;
use crate::events::publish::{self, Ending, Subject};
use crate::platform::clock::{self, Moment};
use crate::platform::timer::Timer;

/// It is part of every future, so all that a first attempt can do without is boxed. Each variant has the flags, which
/// then share a word with the tag, and are set without a test.
pub(super) enum State {
    /// Nothing has failed and nothing is watching; or the call has ended.
    Idle(Flags),
    FirstAttempt(Flags, Start),
    Retrying(Flags, Box<Retries>),
}

#[derive(Clone, Copy)]
pub(super) struct Flags {
    /// Whether chaos touched the latest attempt.
    pub(super) injected: bool,
    pub(super) was_committing: bool,
    pub(super) was_last: bool,
    /// Whether the future is between polls. If it is dropped then, no panic is its own.
    pub(super) is_suspended: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Start {
    site: &'static Site,
    /// The start of the call or, if nothing was watching then, its first failure.
    pub(super) time: Moment,
}

pub(super) struct Retries {
    start: Start,
    /// The attempt that is running, the one that a backoff follows, or the one that waits for a guard.
    pub(super) attempt: u32,
    /// Of that attempt, unless it is the first and nothing delayed it.
    pub(super) attempt_start: Option<Moment>,
    pub(super) max_attempts: Option<u32>,
    pub(super) schedule: Option<Schedule>,
    pub(super) hedges: u32,
    pub(super) wait: Duration,
    pub(super) wait_ends: Moment,
    pub(super) is_wait_due: bool,
    pub(super) is_wait_for_guard: bool,
    pub(super) has_deadline: bool,
    /// What the function's own `sleep` has yet to be asked for, once it has begun.
    pub(super) rest_of_own_wait: Option<Duration>,
    pub(super) waited: Duration,
    /// With whether it is for the rest of the wait.
    pub(super) timer: Option<(Timer, bool)>,
}

impl State {
    #[inline(always)]
    pub(super) fn idle() -> Self {
        Self::Idle(Flags { injected: false, was_committing: false, was_last: false, is_suspended: false })
    }

    #[inline(always)]
    pub(super) fn is_idle(&self) -> bool {
        matches!(self, Self::Idle(_))
    }

    #[inline(always)]
    pub(super) fn flags(&mut self) -> &mut Flags {
        let (Self::Idle(flags) | Self::FirstAttempt(flags, _) | Self::Retrying(flags, _)) = self;
        flags
    }

    #[inline]
    pub(super) fn track_suspension<T>(&mut self, poll: impl FnOnce(&mut Self) -> Poll<T>) -> Poll<T> {
        self.flags().is_suspended = false;
        let polled = poll(self);
        if polled.is_pending() {
            self.flags().is_suspended = true;
        }
        polled
    }

    /// Leaves `Idle`, if it has not yet.
    pub(super) fn start(&mut self, site: &'static Site) -> Start {
        self.started().unwrap_or_else(|| {
            count_call(1);
            let start = Start { site, time: clock::now() };
            *self = Self::FirstAttempt(*self.flags(), start);
            start
        })
    }

    fn started(&self) -> Option<Start> {
        if let Self::FirstAttempt(_, start) = self { Some(*start) } else { Some(self.retries()?.start) }
    }

    #[inline]
    pub(super) fn retries(&self) -> Option<&Retries> {
        if let Self::Retrying(_, retries) = self { Some(retries) } else { None }
    }

    #[inline]
    pub(super) fn retry_info(&self) -> RetryInfo {
        self.retries().map_or(RetryInfo::FIRST, |retries| RetryInfo {
            attempt: retries.attempt,
            max_attempts: retries.max_attempts,
            wait: retries.wait,
        })
    }

    /// For `reset_after`, where the attempt whose result stands did not run for the whole of its round.
    pub(super) fn note_attempt_took(&mut self, took: Duration) {
        if let Self::Retrying(_, retries) = self {
            retries.attempt_start = Some(clock::now().minus(took));
        }
    }

    /// Of the policy's `max`.
    pub(super) fn retries_used(&self) -> u32 {
        let waits = |retries: &Retries| retries.schedule.as_ref().map_or(0, |schedule| schedule.retries);
        self.retries().map_or(0, |retries| waits(retries).saturating_add(retries.hedges))
    }

    /// Leaves `FirstAttempt` too, if it has not yet.
    pub(super) fn update_retries(&mut self, start: Start, change: impl FnOnce(&mut Retries)) {
        let flags = *self.flags();
        let mut retries = match std::mem::replace(self, Self::idle()) {
            Self::Retrying(_, retries) => retries,
            _ => Box::new(Retries {
                start,
                attempt: 1,
                attempt_start: None,
                max_attempts: None,
                schedule: None,
                hedges: 0,
                wait: Duration::ZERO,
                wait_ends: start.time,
                is_wait_due: false,
                is_wait_for_guard: false,
                has_deadline: false,
                rest_of_own_wait: None,
                waited: Duration::ZERO,
                timer: None,
            }),
        };
        change(&mut retries);
        *self = Self::Retrying(flags, retries);
    }

    /// A blocking wait does not move a paused tokio clock, but it must still use up the deadline.
    pub(super) fn now(&self, start: Start) -> Moment {
        clock::now().max(self.retries().map_or(start.time, |retries| retries.wait_ends))
    }

    /// Ends the call on no error.
    #[cold]
    #[inline(never)]
    pub(super) fn end(&mut self, reason: Reason, options: Option<&Options>) {
        if let Some(start) = self.started() {
            let subject = self.subject(start.site, options);
            self.publish_end(reason, start, &subject, self.retry_info().max_attempts);
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn abandon(&mut self) {
        let reason = if self.flags().is_suspended { Reason::Cancelled } else { Reason::Panicked };
        self.end(reason, None);
    }

    pub(super) fn subject<'a>(&mut self, site: &'static Site, options: Option<&'a Options>) -> Subject<'a> {
        let breaker = options.and_then(|options| options.breaker.as_ref()).map(|b| b as &dyn WatchedBreaker);
        let limiter = options.and_then(|options| options.limiter.as_ref()).map(|limiter| &**limiter.name());
        Subject {
            function: &site.function,
            breaker,
            limiter,
            error: None,
            failure: Failure::default(),
            text: OnceCell::new(),
            injected: self.flags().injected,
        }
    }

    pub(super) fn publish_end(
        &mut self,
        reason: Reason,
        start: Start,
        subject: &Subject<'_>,
        max_attempts: Option<u32>,
    ) {
        let is_before_attempt = match self.retries() {
            _ if matches!(reason, Reason::Rejected | Reason::Limited) => true,
            Some(retries) => retries.is_wait_for_guard,
            None => reason == Reason::Shutdown,
        };
        let attempts = self.retry_info().attempt - u32::from(is_before_attempt);
        let was_retried = self.retries().is_some_and(|retries| retries.schedule.is_some());
        let waited = self.retries().map_or(Duration::ZERO, |retries| retries.waited);
        publish::end(subject, &Ending { reason, attempts, max_attempts, was_retried, since: start.time, waited });
        count_call(-1);
        // Only now, so that if the error's `Display` panics, the call still ends: as `Panicked`.
        *self = Self::idle();
    }
}

/// A sandbox gives attempts that are running more time before it moves its clock.
#[cfg_attr(not(feature = "testing"), expect(unused_variables))]
fn count_call(change: isize) {
    #[cfg(feature = "testing")]
    crate::platform::sandbox::current().inspect(|sandbox| sandbox.clock.count_call(change));
}
