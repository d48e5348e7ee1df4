//! Takes a failed attempt: the guards learn from it, the policy decides, and one event says so.

use std::ops::ControlFlow;
use std::time::Duration;

use super::limits::{Exempt, is_left_to_inner, jittered};
use super::pause::{Pause, WaitsFor};
use super::state::{CallState, Failed, History};
use super::warnings;
use crate::engine::error::LastFailure;
use crate::engine::error::blind_spot::BlindSpot;
use crate::engine::error::chain::links;
use crate::engine::error::report::Report;
use crate::engine::events::{CallEvent, EventRef, Severity};
use crate::engine::failure::Failure;
use crate::engine::guard::{Guard, Overview};
use crate::engine::policy::{self, Limits, OwnBackoff, Policy, Reason, Schedule, Verdict};
use crate::engine::reading::Reading;
use crate::engine::scope::{self, Effect, FunctionId, InnerCalls, Ledger};
use crate::engine::site::Lifetime;
use crate::engine::time::clock::Moment;
use crate::engine::time::{entropy, simulation};

/// A call that runs for ever logs its retries as warnings from this attempt on.
const WARN_AFTER_IF_FOREVER: u32 = 10;

/// A retry that has been decided on.
struct Retry {
    policy: Policy,
    limits: Limits,
    schedule: Option<Schedule>,
    now: Moment,
    wait: Duration,
}

impl CallState {
    #[cold]
    #[inline(never)]
    pub(crate) fn failed(
        &mut self,
        guards: &mut dyn Guard,
        failure: &mut Failure,
        error: Option<&Report<'_>>,
        own_backoff: OwnBackoff<'_>,
    ) -> ControlFlow<()> {
        let inner_calls = self.scope.end_attempt();
        self.examine(failure, error, &Overview::of(guards), &inner_calls);
        if failure.is_not_yet {
            guards.succeeded();
        } else {
            guards.failed(failure);
        }
        let failed = Failed { failure, error };
        let has_failed_transaction = self.tell_callers(failed);

        // The clock, the overrides and the limits are only fetched if the error allows a retry.
        let ledger = self.scope.ledger();
        let verdict = self.verdict_for_call(failure, &inner_calls, &ledger);
        let objection = self.objection(&ledger);
        let decision = policy::rule_out(verdict, objection).and_then(|()| {
            let overview = Overview::of(guards);
            let mut retry = self.prepare_retry(failure, &overview, &inner_calls);
            retry.limits.objection = objection.or(retry.limits.objection);
            // This also holds inside a `fallback`, which otherwise keeps its retries.
            retry.limits.is_nested |= has_failed_transaction && !ledger.has_key();
            retry.decide(verdict, own_backoff, &overview)?;
            retry.pay(guards, failure)?;
            Ok(retry)
        });

        match decision {
            Ok(retry) => {
                self.plan(retry, failed, &Overview::of(guards), &inner_calls);
                guards.restart();
                ControlFlow::Continue(())
            }
            Err(reason) => {
                self.stop(reason, failed, guards, &inner_calls);
                ControlFlow::Break(())
            }
        }
    }

    fn examine(
        &self,
        failure: &mut Failure,
        error: Option<&Report<'_>>,
        overview: &Overview<'_>,
        inner_calls: &InnerCalls,
    ) {
        if let Some(attempt) = overview.attempt {
            // However it ended, the source of an endless stream was healthy if it lasted.
            if self.is_endless() && overview.times.has_source {
                let now = self.now();
                if self.has_lasted(&self.policy(overview), now) {
                    attempt.note_progress(now);
                }
            }
        }
        failure.complete(error, overview, inner_calls);
        if let Some(attempt) = overview.attempt {
            attempt.forget_progress();
        }

        let Some(error) = error else { return };
        // Without a class, a transaction would retry every error of its driver.
        let lacks_class = overview.is_transaction && failure.is_unjudged();
        if lacks_class && warnings::searches_blind_spot(self.site) {
            failure.blind_spot = BlindSpot::find(error.type_name, links(error.chain), Some(&[]));
        }
        if let Some(blind_spot) = failure.blind_spot {
            warnings::warn_of_blind_spot(self.site, blind_spot, error.type_name);
        }
    }

    /// Enters the failure in the ledger, and tells the calls around this one what they have to know
    /// at once. Says whether it has ruined the transaction around the call.
    fn tell_callers(&mut self, Failed { failure, error }: Failed<'_>) -> bool {
        if failure.has_progressed {
            scope::read(|inherited| inherited.note_success(self.scope.function));
        }
        if !failure.had_no_effect() {
            self.scope.note_unclear_failure();
            if self.is_part_of_commit() {
                self.scope.note(Effect::InDoubt);
            }
        }
        self.scope.change_ledger(Ledger::fail_attempt);

        let Some(error) = error else { return false };
        let Some(classes) = scope::read(|inherited| inherited.transaction) else { return false };
        let has_failed_transaction = failure.reading().spoils_transaction()
            || failure.is_conflict()
            || Reading::of_links(links(error.chain), classes).spoils_transaction();
        // A statement that was cut off runs on, and may yet fail.
        self.has_spoiled_transaction = has_failed_transaction || failure.is_cut_off;
        has_failed_transaction
    }

    /// The verdict for the call, where [`Failure::verdict`] is that for the attempt.
    fn verdict_for_call(
        &self,
        failure: &Failure,
        inner_calls: &InnerCalls,
        ledger: &Ledger,
    ) -> Verdict {
        let verdict = failure.verdict().and(Verdict::retry_after(failure.other_hint));
        if !self.is_worker() {
            // The poll has had all its time, and nobody can tell which error it has become.
            let is_spent = follows_unfinished_poll(failure, inner_calls) && !failure.is_named;
            return if is_spent { Verdict::Stop } else { verdict };
        }
        // A worker outlasts an error that was only about one piece of its work.
        let is_about_one_piece = failure.is_refusal_by_guard(inner_calls)
            || failure.reading().is_final
            || inner_calls.had_unfinished_poll
            || ledger.is_in_doubt() && self.site.has_on_doubt;
        if !verdict.retries() && is_about_one_piece {
            Verdict::retry_after(failure.reading().hint)
        } else {
            verdict
        }
    }

    /// The next attempt of a worker does new work, and so repeats none of the commits inside it.
    fn objection(&self, ledger: &Ledger) -> Option<Reason> {
        ledger.objection().filter(|_| !self.is_worker() || self.is_part_of_commit())
    }

    fn is_endless(&self) -> bool {
        self.site.lifetime == Lifetime::EndlessStream
    }

    /// Whether the attempt has run for `reset_after`.
    fn has_lasted(&self, policy: &Policy, now: Moment) -> bool {
        policy.starts_over_after(self.attempt_start().map(|start| now.since(start)))
    }

    /// Gathers all that the decision on a retry depends on.
    fn prepare_retry(
        &self,
        failure: &Failure,
        overview: &Overview<'_>,
        inner_calls: &InnerCalls,
    ) -> Retry {
        let now = self.now();
        let policy = self.policy(overview);
        let exempt = match failure {
            Failure { is_not_yet: true, .. } => Exempt::FromAll,
            Failure { has_progressed: true, .. } => Exempt::FromHold,
            _ => Exempt::No,
        };
        let mut limits = self.limits(overview, inner_calls, exempt, now);
        limits.is_uncounted = failure.is_not_yet && self.is_endless();
        // An attempt that was only waiting for an answer was not healthy, however long it ran.
        let was_healthy = self.has_lasted(&policy, now) && !failure.is_not_yet && !failure.is_timeout();
        if failure.has_progressed || was_healthy {
            limits.starts_over = true;
            limits.hedges = 0;
        }
        let schedule = self.history().and_then(|history| history.schedule.clone());
        Retry { policy, limits, schedule, now, wait: Duration::ZERO }
    }

    /// Sets up the wait before the next attempt, and announces it.
    fn plan(
        &mut self,
        retry: Retry,
        failed: Failed<'_>,
        overview: &Overview<'_>,
        inner_calls: &InnerCalls,
    ) {
        let Retry { policy, limits, schedule, now, wait } = retry;
        let mut pause = Pause::new(WaitsFor::Backoff, now, wait, &limits);
        if let Some(simulation) = simulation::current() {
            pause.length = simulation.real_part_of_backoff(wait, self.is_injected);
        }
        let goes_on_in_doubt = self.is_worker() && self.scope.ledger().is_in_doubt();
        let function = self.scope.function;
        self.open(Some(now));
        let history = self.make_history(1);
        history.is_failing = !failed.failure.is_not_yet;
        history.hold(inner_calls.failing(), function, limits.starts_over);
        history.schedule = schedule;
        history.hedges = limits.hedges;
        history.max_attempts = policy.max_attempts();
        history.pause = Some(pause);
        history.goes_on_in_doubt = goes_on_in_doubt;

        let warns = goes_on_in_doubt || self.is_due_to_warn(failed.failure, &policy, overview);
        let severity = Some(if warns { Severity::Warn } else { Severity::Info });
        let may_quote_error = self.site.is_poll
            || overview.times.timeout.is_some()
            || overview.breaker.is_some()
            || overview.queue.is_some();
        if may_quote_error || self.is_wanted(severity) {
            let call = self.event(severity, overview, Some(failed));
            if may_quote_error {
                self.make_history(1).remember_error(&call, failed.failure.is_cut_off);
            }
            EventRef::Retry { call: &call, wait }.publish();
        }
    }

    fn is_due_to_warn(&self, failure: &Failure, policy: &Policy, overview: &Overview<'_>) -> bool {
        let explicit = overview.computed.and_then(|it| it.warn_after).or(self.site.warn_after);
        let is_routine = self.is_endless() && (failure.is_not_yet || failure.has_progressed)
            || failure.is_not_yet && explicit.is_none();
        let warn_after = explicit.or(policy.is_forever().then_some(WARN_AFTER_IF_FOREVER));
        !is_routine && warn_after.is_some_and(|attempts| self.attempts() >= attempts)
    }

    /// Ends the call with this attempt's result.
    fn stop(
        &mut self,
        reason: Reason,
        failed: Failed<'_>,
        guards: &dyn Guard,
        inner_calls: &InnerCalls,
    ) {
        let (failure, function) = (failed.failure, self.scope.function);
        self.end(self.reason_for_failure(reason), guards, self.attempts(), Some(failed));
        // A server that says not to retry has spent its own retries.
        if reason.is_giving_up() && !failure.is_not_yet || failure.reading().is_final {
            scope::report(|caller| caller.inner_calls.note_gave_up(function));
            scope::read(|inherited| inherited.note_give_up(function));
        }
        if reason == Reason::Nested {
            let overview = Overview::of(guards);
            let max_attempts = self.policy(&overview).max_attempts();
            let history = self.make_history(1);
            history.max_attempts = max_attempts;
            history.leaves_retry_to_caller = !is_left_to_inner(&overview, inner_calls);
        }
        if failure.is_not_yet && self.site.is_poll || follows_unfinished_poll(failure, inner_calls) {
            self.make_history(1).ends_with_unfinished_poll = true;
        }
    }
}

/// Whether the attempt's error may be that of a poll inside it.
fn follows_unfinished_poll(failure: &Failure, inner_calls: &InnerCalls) -> bool {
    let has_other_cause = failure.is_not_yet || failure.is_cut_off || failure.has_progressed;
    inner_calls.had_unfinished_poll && !has_other_cause
}

impl Retry {
    /// Draws the wait, or gives the reason for there to be none.
    fn decide(
        &mut self,
        verdict: Verdict,
        own_backoff: OwnBackoff<'_>,
        overview: &Overview<'_>,
    ) -> Result<(), Reason> {
        let Self { policy, limits, schedule, .. } = self;
        let seed = || overview.computed.and_then(|it| it.seed).unwrap_or_else(entropy::seed);
        self.wait = policy::decide(schedule, policy, verdict, *limits, own_backoff, seed)?;
        Ok(())
    }

    /// A call that runs for ever does not end if it cannot pay. It makes its longest wait instead.
    fn pay(&mut self, guards: &mut dyn Guard, failure: &Failure) -> Result<(), Reason> {
        if failure.is_not_yet || guards.pay_for_retry(failure) {
            return Ok(());
        }
        if !self.policy.is_forever() {
            return Err(Reason::Budget);
        }
        self.wait = self.wait.max(jittered(self.policy.longest_wait(), &self.policy));
        if self.wait <= self.limits.time_left { Ok(()) } else { Err(Reason::Deadline) }
    }
}

impl History {
    /// Leaves one attempt for each call to the functions that were `failing` inside the attempt of
    /// `own`.
    fn hold(&mut self, failing: &[FunctionId], own: FunctionId, starts_over: bool) {
        if let Some(holds) = self.holds.as_ref().filter(|_| starts_over) {
            holds.forget(own);
        }
        for &function in failing {
            let holds = self.holds.get_or_insert_default();
            if function == own {
                holds.hold_for_the_call(function);
            } else {
                holds.hold(function, scope::read(|inherited| inherited.has_freed(function)));
            }
        }
    }

    /// Keeps the error's text, for an error of the library's own that may have to quote it.
    fn remember_error(&mut self, call: &CallEvent<'_>, was_cut_off: bool) {
        let Some(error) = call.error else { return };
        let text = LastFailure::new(call.failure_in_words());
        match LastFailure::in_chain(error.chain) {
            Some(quoted) if quoted != LastFailure::default() => self.last_failure = quoted,
            None if !was_cut_off => self.last_failure = text,
            _ => self.last_own_error = text,
        }
    }
}
