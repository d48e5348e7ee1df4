//! Decides on a retry that the error allows, and sets up the wait before it.

use super::limits::{Exempt, jittered};
use super::pause::{Pause, WaitsFor};
use super::state::{CallState, Failed, History};
use crate::engine::error::LastFailure;
use crate::engine::events::{CallEvent, Severity};
use crate::engine::failure::Failure;
use crate::engine::guard::{Guard, Overview};
use crate::engine::policy::{self, Limits, OwnBackoff, Policy, Reason};
use crate::engine::scope::{self, FunctionId, InnerCalls};
use crate::engine::span::Span;
use crate::engine::time::{entropy, simulation};

/// A call that runs for ever logs its retries as warnings from this attempt on.
const WARN_AFTER_IF_FOREVER: u32 = 10;

impl CallState {
    /// `Err` is the reason for there to be no retry.
    #[inline(always)]
    pub(super) fn plan_retry(
        &mut self,
        guards: &mut dyn Guard,
        failed: Failed<'_>,
        inner_calls: &InnerCalls,
        own_backoff: OwnBackoff<'_>,
    ) -> Result<(), Reason> {
        let failure = failed.failure;
        // `Overview::of` would copy it.
        let mut overview = Overview::OF_NO_GUARD;
        guards.describe(&mut overview);
        let policy = &*self.policy(&overview);
        let limits = self.limits_after(failure, policy, &overview, inner_calls);
        let seed = || {
            overview
                .computed
                .and_then(|it| it.seed)
                .unwrap_or_else(entropy::seed)
        };
        // A call that will not retry allocates no history.
        let mut first_schedule = None;
        let schedule = self
            .history_mut()
            .map_or(&mut first_schedule, |history| &mut history.schedule);
        let hint = failure.longest_hint();
        let mut wait = policy::decide(schedule, policy, hint, &limits, own_backoff, &seed)?;
        let may_quote_error = self.site.is_poll
            || overview.times.timeout.is_some()
            || overview.breaker.is_some()
            || overview.queue.is_some();
        if !failure.is_not_yet && !guards.pay_for_retry(failure) {
            wait = wait_without_budget(wait, policy, limits.time_left)?;
        }

        let now = self.now();
        let real_wait = simulation::current().map_or(wait, |simulation| {
            Span::new(simulation.real_part_of_backoff(wait.duration(), self.is_injected))
        });
        let goes_on_in_doubt = self.is_worker() && self.scope.is_in_doubt();
        let function = self.scope.function;
        self.open(Some(now));
        let history = self.make_history(1);
        if first_schedule.is_some() {
            history.schedule = first_schedule;
        }
        history.is_failing = !failure.is_not_yet;
        if limits.starts_over || !inner_calls.failing().is_empty() {
            history.hold(inner_calls.failing(), function, limits.starts_over);
        }
        history.hedges = limits.hedges;
        history.max_attempts = policy.max_attempts();
        let pause = Pause::new(WaitsFor::Backoff, now, wait, &limits);
        history.pause.insert(pause).length = real_wait;
        history.goes_on_in_doubt = goes_on_in_doubt;

        if may_quote_error || self.is_wanted(Some(Severity::Warn)) {
            self.announce_retry(guards, failed, policy, wait, may_quote_error);
        }
        guards.restart();
        Ok(())
    }

    /// All that bounds the retry after this failure, apart from the policy.
    #[inline]
    fn limits_after(
        &self,
        failure: &Failure,
        policy: &Policy,
        overview: &Overview<'_>,
        inner_calls: &InnerCalls,
    ) -> Limits {
        let exempt = Exempt {
            from_hold: failure.has_progressed,
            from_all: failure.is_not_yet,
        };
        let mut limits = self.limits(overview, inner_calls, exempt);
        limits.objection = self.objection().or(limits.objection);
        // This also holds inside a `fallback`, which otherwise keeps its retries.
        limits.is_nested |= failure.has_failed_transaction && !self.scope.ledger().has_key();
        limits.is_uncounted = failure.is_not_yet && self.is_endless();
        // An attempt that was only waiting for an answer was not healthy, however long it ran.
        let was_healthy = self.has_lasted(policy) && !failure.is_not_yet && !failure.is_timeout();
        if failure.has_progressed || was_healthy {
            limits.starts_over = true;
            limits.hedges = 0;
        }
        limits
    }

    fn is_due_to_warn(&self, failure: &Failure, policy: &Policy, overview: &Overview<'_>) -> bool {
        let explicit = overview
            .computed
            .and_then(|it| it.warn_after)
            .or(self.site.warn_after);
        let is_routine = self.is_endless() && (failure.is_not_yet || failure.has_progressed)
            || failure.is_not_yet && explicit.is_none();
        let warn_after = explicit.or(policy.is_forever().then_some(WARN_AFTER_IF_FOREVER));
        !is_routine && warn_after.is_some_and(|attempts| self.attempts() >= attempts)
    }

    /// `may_quote_error` if the call may go on to make an error of the library's own.
    #[inline(never)]
    fn announce_retry(
        &mut self,
        guards: &dyn Guard,
        failed: Failed<'_>,
        policy: &Policy,
        wait: Span,
        may_quote_error: bool,
    ) {
        let overview = &Overview::of(guards);
        let is_in_doubt = self.history().is_some_and(|it| it.goes_on_in_doubt);
        let severity = Some(
            if is_in_doubt || self.is_due_to_warn(failed.failure, policy, overview) {
                Severity::Warn
            } else {
                Severity::Info
            },
        );
        if may_quote_error || self.is_wanted(severity) {
            let call = self.event(severity, overview, Some(failed));
            if may_quote_error {
                self.make_history(1)
                    .remember_error(&call, failed.failure.is_cut_off);
            }
            call.publish_retry(wait.duration());
        }
    }
}

/// A call that runs for ever does not end if it cannot pay. It makes its longest wait instead.
#[cold]
fn wait_without_budget(wait: Span, policy: &Policy, time_left: Span) -> Result<Span, Reason> {
    if !policy.is_forever() {
        return Err(Reason::Budget);
    }
    let wait = wait.max(Span::new(jittered(policy.longest_wait(), policy)));
    if wait <= time_left {
        Ok(wait)
    } else {
        Err(Reason::Deadline)
    }
}

impl History {
    /// Leaves one attempt for each call to the functions that were `failing` inside the attempt of
    /// `own`.
    #[inline(never)]
    fn hold(&mut self, failing: &[FunctionId], own: FunctionId, starts_over: bool) {
        if let Some(holds) = self.holds.as_ref().filter(|_| starts_over) {
            holds.forget(own);
        }
        for &function in failing {
            let holds = self.holds.get_or_insert_default();
            if function == own {
                holds.hold_for_the_call(function);
            } else {
                holds.hold(
                    function,
                    scope::read(|inherited| inherited.has_freed(function)),
                );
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
