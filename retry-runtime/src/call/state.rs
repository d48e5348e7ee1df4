//! What a call remembers, and how it drives the engine, for sync and async alike.
//!
//! A call only leaves `Idle` when an attempt fails or something is watching. This is not generic, so a program holds
//! one copy of it.

use std::task::{Context, Poll};
use std::time::Duration;

use super::{Options, RetryInfo, RunningAttempt, Site};
use crate::classify::Failure;
use crate::classify::filter::Filter;
use crate::classify::report::Report;
use crate::engine::policy::Schedule;
use crate::engine::{Limits, Reason, Verdict, decide};
use crate::events::guards::WatchedBreaker;
use crate::events::publish::{self, Ending, Subject};
use crate::guards::Outcome;
use crate::platform::clock::{self, Moment};
use crate::platform::entropy;
use crate::platform::nesting::{self, InnerCalls};
use crate::platform::timer::{self, Timer};
use crate::registry::Registry;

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
    /// Whether the future is between polls. If it is dropped then, no panic is its own.
    is_suspended: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Start {
    site: &'static Site,
    /// The start of the call or, if nothing was watching then, its first failure.
    time: Moment,
}

pub(super) struct Retries {
    start: Start,
    /// The attempt that is running, or the one that the wait follows.
    attempt: u32,
    max_attempts: u32,
    schedule: Option<Schedule>,
    wait: Duration,
    wait_ends: Moment,
    waited: Duration,
    timer: Option<Timer>,
}

impl State {
    #[inline(always)]
    pub(super) fn idle() -> Self {
        Self::Idle(Flags { injected: false, was_committing: false, is_suspended: false })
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
    fn retries(&self) -> Option<&Retries> {
        if let Self::Retrying(_, retries) = self { Some(retries) } else { None }
    }

    #[inline]
    pub(super) fn retry_info(&self) -> RetryInfo {
        self.retries().map_or(RetryInfo::FIRST, |retries| RetryInfo { attempt: retries.attempt, wait: retries.wait })
    }

    /// Takes an attempt's error, or with none, a value that `until` rejected. `Err` has ended the call.
    pub(super) fn failed(
        &mut self,
        site: &'static Site,
        mut attempt: Option<&mut RunningAttempt<'_>>,
        error: Option<&Report<'_>>,
        filter: Filter,
    ) -> Result<(), Reason> {
        let (start, chain) = (self.start(site), error.and_then(|error| error.chain));
        let failure = filter.failure.unwrap_or_else(|| Failure::of_chain(chain));
        let is_timed_out = attempt.as_ref().is_some_and(|attempt| attempt.timed_out().is_some());
        let is_conflict = (filter.was_called_conflict || failure.is_conflict()) && !is_timed_out;
        let was_committing = self.flags().was_committing || nesting::enclosing().is_committing;
        let (verdict, is_in_doubt) = (filter.verdict(&failure), was_committing && !is_conflict);
        if is_in_doubt {
            // Even if this call finds the error permanent, the one around it might not.
            nesting::tell_enclosing(InnerCalls { are_in_doubt: true, ..InnerCalls::default() });
        }
        if let Some(attempt) = &mut attempt {
            attempt.end(if error.is_some() {
                attempt.outcome(verdict, is_conflict, &failure, chain)
            } else {
                Outcome::Answered
            });
        }
        let (attempt, options) = attempt.as_deref().map(|attempt| (attempt, attempt.options)).unzip();
        let own_policy = options.and_then(|options| options.policy).unwrap_or(site.policy);
        let policy = Registry::with(|registry| registry.overrides.apply(site.function.name, own_policy));
        let subject = Subject { error, status: failure.status, ..self.subject(site, options) };

        // A blocking wait does not move a paused tokio clock, but it must still use up the deadline.
        let now = clock::now().max(self.retries().map_or(start.time, |retries| retries.wait_ends));
        let mut schedule = self.retries().and_then(|retries| retries.schedule.clone());
        // A call draws a hint's jitter even for no hint, and seeded waits depend on that.
        let verdict = if verdict.retries() { Verdict::RetryAfter(verdict.hint().unwrap_or_default()) } else { verdict };
        let is_paid = || is_conflict || attempt.is_none_or(RunningAttempt::pay_for_retry);
        let wait = decide(&mut schedule, &policy, verdict, limits(attempt, is_in_doubt, now), entropy::seed)
            .and_then(|wait| is_paid().then_some(wait).ok_or(Reason::Budget))
            .inspect_err(|reason| self.publish_end(*reason, start, &subject, Some(policy.max + 1)))?;

        let (attempt, waited) = self.retries().map_or((1, Duration::ZERO), |retries| (retries.attempt, retries.waited));
        let (max_attempts, wait_ends) = (policy.max + 1, now.plus(wait));
        let retries = Retries { start, attempt, max_attempts, schedule, wait, wait_ends, waited, timer: None };
        *self = Self::Retrying(*self.flags(), Box::new(retries));
        publish::retry(&subject, attempt, max_attempts, wait);
        Ok(())
    }

    pub(super) fn wait_blocking(&mut self) {
        if let Self::Retrying(_, retries) = self {
            timer::block(retries.rest_of_wait());
            retries.finish_wait();
        }
    }

    pub(super) fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Self::Retrying(_, retries) = self else { return Poll::Ready(()) };
        let timer = retries.timer.take().unwrap_or_else(|| timer::sleep(retries.rest_of_wait()));
        retries.timer.insert(timer).as_mut().poll(cx).map(|()| retries.finish_wait())
    }

    /// Ends the call on no error.
    #[cold]
    #[inline(never)]
    pub(super) fn end(&mut self, reason: Reason, options: Option<&Options>) {
        if let Some(start) = self.started() {
            let subject = self.subject(start.site, options);
            self.publish_end(reason, start, &subject, None);
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn abandon(&mut self) {
        let reason = if self.flags().is_suspended { Reason::Cancelled } else { Reason::Panicked };
        self.end(reason, None);
    }

    fn subject<'a>(&mut self, site: &'static Site, options: Option<&'a Options>) -> Subject<'a> {
        let breaker = options.and_then(|options| options.breaker.as_ref()).map(|b| b as &dyn WatchedBreaker);
        Subject { function: &site.function, breaker, error: None, status: None, injected: self.flags().injected }
    }

    fn publish_end(&mut self, reason: Reason, start: Start, subject: &Subject<'_>, max_attempts: Option<u32>) {
        let attempts = self.retry_info().attempt - u32::from(reason == Reason::Rejected);
        let (known_max, waited) = self.retries().map(|retries| (retries.max_attempts, retries.waited)).unzip();
        let (max_attempts, waited) = (max_attempts.or(known_max), waited.unwrap_or_default());
        publish::end(subject, &Ending { reason, attempts, max_attempts, since: start.time, waited });
        count_call(-1);
        // Only now, so that if the error's `Display` panics, the call still ends: as `Panicked`.
        *self = Self::idle();
    }
}

fn limits(attempt: Option<&RunningAttempt<'_>>, is_in_doubt: bool, now: Moment) -> Limits {
    let enclosing = nesting::enclosing();
    let time_left = enclosing.deadline.map_or(Duration::MAX, |deadline| deadline.end.since(now));
    let mut limits = Limits { time_left, is_in_doubt, is_nested: enclosing.run_once, ..Limits::default() };
    attempt.inspect(|attempt| attempt.limit(&mut limits, now));
    limits
}

/// A sandbox gives attempts that are running more time before it moves its clock.
#[cfg_attr(not(feature = "testing"), expect(unused_variables))]
fn count_call(change: isize) {
    #[cfg(feature = "testing")]
    crate::platform::sandbox::current().inspect(|sandbox| sandbox.clock.count_call(change));
}

impl Retries {
    /// Time spent in `on_retry` and in listeners comes off the wait, which keeps its end inside the deadline.
    fn rest_of_wait(&self) -> Duration {
        self.wait_ends.since(clock::now()).min(self.wait)
    }

    fn finish_wait(&mut self) {
        self.timer = None;
        self.attempt = self.attempt.saturating_add(1);
        self.waited = self.waited.saturating_add(self.wait);
    }
}
