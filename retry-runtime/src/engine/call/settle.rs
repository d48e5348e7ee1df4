//! Takes a failed attempt: the guards learn from it, and the call either ends or plans a retry.

use std::ops::ControlFlow;

use super::limits::is_left_to_inner;
use super::state::{CallState, Failed};
use super::warnings;
use crate::engine::error::blind_spot::BlindSpot;
use crate::engine::error::chain::links;
use crate::engine::error::report::Report;
use crate::engine::failure::Failure;
use crate::engine::guard::{Guard, Overview};
use crate::engine::policy::{self, OwnBackoff, Reason};
use crate::engine::reading::{Reader, Reading};
use crate::engine::scope::{self, Effect, InnerCalls, Ledger};

/// [`CallState::tell_guards`].
type TellGuards = fn(&CallState, &mut dyn Guard, &mut Failure, Option<&Report<'_>>, &InnerCalls);

impl CallState {
    #[inline(always)]
    pub(crate) fn failed<G: Guard>(
        &mut self,
        guards: &mut G,
        failure: &mut Failure,
        error: Option<&Report<'_>>,
        own_backoff: OwnBackoff<'_>,
    ) -> ControlFlow<()> {
        // As a pointer, the diagnosis is only a part of the programs that have a guard.
        let tell_guards = G::acts().then_some(Self::tell_guards as TellGuards);
        self.take_failure(guards, tell_guards, failure, error, own_backoff)
    }

    #[inline(never)]
    fn take_failure(
        &mut self,
        guards: &mut dyn Guard,
        tell_guards: Option<TellGuards>,
        failure: &mut Failure,
        error: Option<&Report<'_>>,
        own_backoff: OwnBackoff<'_>,
    ) -> ControlFlow<()> {
        let reported;
        let mut inner_calls = InnerCalls::NONE;
        if self.scope.has_reports() {
            reported = self.scope.end_attempt();
            inner_calls = &reported;
        }
        failure.read(error);
        if let Some(tell_guards) = tell_guards {
            tell_guards(self, guards, failure, error, inner_calls);
        }
        if let Some((blind_spot, error)) = failure.blind_spot.zip(error) {
            warnings::warn_of_blind_spot(self.site, blind_spot, error.type_name);
        }
        if !self.scope.is_alone() {
            self.tell_callers(failure, error);
        }

        // The clock, the overrides and the limits are only fetched if the error allows a retry.
        let failed = Failed { failure, error };
        let is_retryable = self.is_retryable(failure, inner_calls);
        let decision = policy::rule_out(is_retryable, self.objection())
            .and_then(|()| self.plan_retry(guards, failed, inner_calls, own_backoff));
        let Err(reason) = decision else {
            return ControlFlow::Continue(());
        };
        self.stop(reason, failed, guards, inner_calls);
        ControlFlow::Break(())
    }

    fn tell_guards(
        &self,
        guards: &mut dyn Guard,
        failure: &mut Failure,
        error: Option<&Report<'_>>,
        inner_calls: &InnerCalls,
    ) {
        let overview = Overview::of(guards);
        // However it ended, the source of an endless stream was healthy if it lasted.
        let has_endless_source = self.is_endless() && overview.times.has_source;
        if let Some(attempt) = overview.attempt.filter(|_| has_endless_source) {
            if self.has_lasted(&self.policy(&overview)) {
                attempt.note_progress(self.now());
            }
        }
        failure.complete(error, &overview, inner_calls);
        if let Some(attempt) = overview.attempt {
            attempt.forget_progress();
        }
        // Without a class, a transaction would retry every error of its driver.
        let lacks_class = overview.is_transaction && failure.is_unjudged();
        if let Some(error) =
            error.filter(|_| lacks_class && warnings::searches_blind_spot(self.site))
        {
            failure.blind_spot = BlindSpot::find(error.type_name, links(error.chain), Some(&[]));
        }
        if failure.is_not_yet {
            guards.succeeded();
        } else {
            guards.failed(failure);
        }
    }

    /// Enters the failure in the ledger, and tells the calls around this one what they have to know
    /// at once.
    #[inline(never)]
    fn tell_callers(&mut self, failure: &mut Failure, error: Option<&Report<'_>>) {
        if failure.has_progressed {
            scope::read(|inherited| inherited.note_success(self.scope.function));
        }
        if !failure.had_no_effect() {
            self.scope.note_unclear_failure();
            if self.is_part_of_commit() {
                self.scope.note(Effect::InDoubt);
                self.make_eventful();
            }
        }
        self.scope.change_ledger(Ledger::fail_attempt);
        if let Some((classes, error)) = scope::read(|inherited| inherited.transaction).zip(error) {
            self.fail_in_transaction(failure, error, classes);
        }
    }

    #[cold]
    fn fail_in_transaction(&mut self, failure: &mut Failure, error: &Report<'_>, classes: Reader) {
        failure.has_failed_transaction = failure.reading().spoils_transaction()
            || failure.is_conflict()
            || Reading::of_links(links(error.chain), classes).spoils_transaction();
        // A statement that was cut off runs on, and may yet fail.
        self.make_history(1).has_spoiled_transaction =
            failure.has_failed_transaction || failure.is_cut_off;
    }

    /// As [`Failure::is_retryable`], by the rules for this kind of call.
    #[inline]
    fn is_retryable(&self, failure: &Failure, inner_calls: &InnerCalls) -> bool {
        if !self.is_worker() {
            // The poll has had all its time, and nobody can tell which error it has become.
            let is_spent = follows_unfinished_poll(failure, inner_calls) && !failure.is_named;
            return failure.is_retryable() && !is_spent;
        }
        // A worker outlasts an error that was only about one piece of its work.
        let is_about_one_piece = failure.is_refusal_by_guard(inner_calls)
            || failure.reading().is_final
            || inner_calls.had_unfinished_poll
            || self.site.has_on_doubt && self.scope.is_in_doubt();
        failure.is_retryable() || is_about_one_piece
    }

    /// Ends the call with this attempt's result.
    #[inline]
    fn stop(
        &mut self,
        reason: Reason,
        failed: Failed<'_>,
        guards: &dyn Guard,
        inner_calls: &InnerCalls,
    ) {
        let failure = failed.failure;
        self.end(
            self.reason_for_failure(reason),
            guards,
            self.attempts(),
            Some(failed),
        );
        // A server that says not to retry has spent its own retries.
        if reason.is_giving_up() && !failure.is_not_yet || failure.reading().is_final {
            let function = self.scope.function;
            scope::report(move |caller| caller.inner_calls.note_gave_up(function));
            scope::read(move |inherited| inherited.note_give_up(function));
        }
        if reason == Reason::Nested {
            self.leave_retry_to_another_call(guards, inner_calls);
        }
        if failure.is_not_yet && self.site.is_poll || follows_unfinished_poll(failure, inner_calls)
        {
            self.make_history(1).ends_with_unfinished_poll = true;
        }
    }

    #[cold]
    fn leave_retry_to_another_call(&mut self, guards: &dyn Guard, inner_calls: &InnerCalls) {
        let overview = Overview::of(guards);
        let max_attempts = self.policy(&overview).max_attempts();
        let history = self.make_history(1);
        history.max_attempts = max_attempts;
        history.leaves_retry_to_caller = !is_left_to_inner(&overview, inner_calls);
    }
}

/// Whether the attempt's error may be that of a poll inside it.
#[inline]
fn follows_unfinished_poll(failure: &Failure, inner_calls: &InnerCalls) -> bool {
    let has_other_cause = || failure.is_not_yet || failure.is_cut_off || failure.has_progressed;
    inner_calls.had_unfinished_poll && !has_other_cause()
}
