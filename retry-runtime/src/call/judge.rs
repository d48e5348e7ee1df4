//! Drives the engine: takes a failed attempt or a guard's refusal, and sets the wait or ends the call.

use std::time::Duration;

use super::outcome::{Evidence, Lesson};
use super::state::State;
use super::{Options, Parts, RunningAttempt, Site};
use crate::classify::report::Report;
use crate::engine::{Limits, Policy, Reason, Verdict, decide};
use crate::errors::CircuitOpen;
use crate::events::publish::{self, Subject};
use crate::platform::clock::Moment;
use crate::platform::entropy;
use crate::platform::nesting::{self, InnerCalls};
use crate::registry::Registry;

const WARN_AFTER_IF_FOREVER: u32 = 10;
/// A probe in flight, or whoever forced a breaker open, may close it long before its `retry_in`.
const LOOK_AT_BREAKER_EVERY: Duration = Duration::from_secs(1);

/// What an attempt gave in place of a success.
#[derive(Clone, Copy)]
pub(super) enum Setback<'a> {
    Error(&'a Report<'a>),
    /// A value that `retry_ok` rejected, which counts as an error would.
    BadValue,
    /// A value that `until` rejected, which is an answer.
    NotYet,
}

impl State {
    /// `Err` has ended the call.
    pub(super) fn failed(
        &mut self,
        site: &'static Site,
        mut attempt: Option<&mut RunningAttempt<'_>>,
        setback: Setback<'_>,
        Parts { filter, own_backoff, seed }: Parts<'_>,
    ) -> Result<(), Reason> {
        let error = if let Setback::Error(error) = setback { Some(error) } else { None };
        let (start, chain, is_answer) =
            (self.start(site), error.and_then(|error| error.chain), matches!(setback, Setback::NotYet));
        let evidence =
            Evidence::new(filter, chain, attempt.as_ref().is_some_and(|attempt| attempt.timed_out().is_some()));
        let was_committing = self.flags().was_committing || nesting::enclosing().is_committing;
        let (verdict, is_in_doubt) =
            (filter.with_longer_hint(evidence.verdict), was_committing && !evidence.is_conflict);
        if is_in_doubt {
            // Even if this call finds the error permanent, the one around it might not.
            nesting::tell_enclosing(InnerCalls { are_in_doubt: true, ..InnerCalls::default() });
        }
        let options = attempt.as_ref().map(|attempt| attempt.options);
        let (policy, mut costs_budget) = (policy(site, options), true);
        if let Some(attempt) = &mut attempt {
            let lesson = if is_answer { Lesson::SUCCESS } else { evidence.lesson(attempt, &policy) };
            attempt.end(lesson);
            costs_budget = lesson.costs_budget && !is_answer;
        }

        let (attempt, now) = (attempt.as_deref(), self.now(start));
        let attempt_start =
            self.retries().and_then(|retries| retries.attempt_start).or(options.and_then(|o| o.started));
        let was_healthy = !is_answer && !evidence.is_timeout;
        let ran_for = attempt_start.filter(|_| was_healthy).map(|started| now.since(started));
        let hedges = self.retries().filter(|_| !policy.starts_over_after(ran_for)).map_or(0, |retries| retries.hedges);
        let was_last = self.flags().was_last;
        let limits = Limits {
            ran_for,
            hedges,
            was_last,
            clamps_long_hint: site.clamps_long_hint,
            ..limits(attempt, is_in_doubt, now)
        };
        let pay = |wait: Duration| match !costs_budget || attempt.is_none_or(RunningAttempt::pay_for_retry) {
            true => Ok(wait),
            false if !policy.is_forever() => Err(Reason::Budget),
            false => {
                Some(wait.max(policy.longest_wait())).filter(|wait| *wait <= limits.time_left).ok_or(Reason::Deadline)
            }
        };
        let subject = Subject { error, failure: evidence.failure, ..self.subject(site, options) };
        let mut schedule = self.retries().and_then(|retries| retries.schedule.clone());
        // A call draws a hint's jitter even for no hint, and a sandbox's waits depend on that.
        let verdict = if verdict.retries() && seed.is_none() {
            Verdict::RetryAfter(verdict.hint().unwrap_or_default())
        } else {
            verdict
        };
        let wait = decide(&mut schedule, &policy, verdict, limits, own_backoff, || seed.unwrap_or_else(entropy::seed))
            .and_then(pay)
            .inspect_err(|reason| self.publish_end(*reason, start, &subject, policy.max_attempts()))?;

        self.update_retries(start, |retries| {
            (retries.schedule, retries.hedges, retries.max_attempts) = (schedule, hedges, policy.max_attempts());
            retries.set_wait(now, wait, &limits);
        });
        let (attempt, written) = (self.retry_info().attempt, options.and_then(|o| o.warn_after).or(site.warn_after));
        let warn_after = written.or(policy.is_forever().then_some(WARN_AFTER_IF_FOREVER));
        publish::retry(
            &subject,
            attempt,
            policy.max_attempts(),
            wait,
            warn_after.is_some_and(|after| attempt >= after),
        );
        Ok(())
    }

    /// A call that runs for ever waits for the guard, if it has the time. Any other has ended.
    pub(super) fn refused(&mut self, site: &'static Site, attempt: &RunningAttempt<'_>, refusal: &CircuitOpen) {
        let (start, policy) = (self.start(site), policy(site, Some(attempt.options)));
        self.flags().injected = false;
        if policy.is_forever() {
            let (now, mut wait) = (self.now(start), refusal.retry_in().min(LOOK_AT_BREAKER_EVERY));
            let limits = limits(Some(attempt), false, now);
            // With an open breaker, nothing can come of waiting for less than its cooldown.
            let shortest = if limits.breaker_is_open { refusal.retry_in() } else { wait };
            if !limits.is_nested && shortest <= limits.time_left {
                if policy.has_jitter() && !limits.breaker_is_open {
                    wait = wait.mul_f64((entropy::seed() % 1_000 + 1) as f64 / 1_000.0);
                }
                return self.update_retries(start, |retries| {
                    retries.set_wait(now, wait, &limits);
                    retries.is_wait_for_guard = true;
                });
            }
        }
        self.end_refused(Reason::Rejected, attempt.options);
    }

    pub(super) fn end_refused(&mut self, reason: Reason, options: &Options) {
        self.flags().injected = false;
        self.end(reason, Some(options));
        nesting::tell_enclosing(InnerCalls { gave_up: true, were_refused: true, ..InnerCalls::default() });
    }
}

pub(super) fn policy(site: &'static Site, options: Option<&Options>) -> Policy {
    let own = options.and_then(|options| options.policy).unwrap_or(*site.policy());
    Registry::with(|registry| registry.overrides.apply(site.function.name(), own))
}

fn limits(attempt: Option<&RunningAttempt<'_>>, is_in_doubt: bool, now: Moment) -> Limits {
    let enclosing = nesting::enclosing();
    let time_left = enclosing.deadline.map_or(Duration::MAX, |deadline| deadline.end.since(now));
    let mut limits = Limits { time_left, is_in_doubt, is_nested: enclosing.run_once, ..Limits::default() };
    attempt.inspect(|attempt| attempt.limit(&mut limits, now));
    limits
}
