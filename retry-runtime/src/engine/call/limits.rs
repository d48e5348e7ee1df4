//! What an attempt, its guards and the calls around it have to say against another attempt.

use std::time::Duration;

use super::state::CallState;
use crate::engine::attempt_state::AttemptState;
use crate::engine::events::guards::BreakerState;
use crate::engine::guard::Overview;
use crate::engine::policy::{Limits, Policy, Reason};
use crate::engine::scope::{self, InnerCalls};
use crate::engine::span::Span;
use crate::engine::time::entropy;

/// Whether an attempt keeps its retry though a caller has taken the function's retries away.
#[derive(Clone, Copy, Default)]
pub(crate) struct Exempt {
    /// The attempt has progressed, so a caller that does the retrying for this function, and so
    /// *holds* it to one attempt, does not stop it. Under `nested = "outer"`, the whole transaction
    /// still has to run again.
    pub(super) from_hold: bool,
    /// It is a look of a poll.
    pub(super) from_all: bool,
}

impl CallState {
    #[inline(always)]
    pub(crate) fn limits(
        &self,
        overview: &Overview<'_>,
        inner_calls: &InnerCalls,
        exempt: Exempt,
    ) -> Limits {
        let Overview {
            attempt,
            times,
            breaker,
            ..
        } = *overview;
        let deadline = times.soonest_deadline();
        let was_told_to_stop = self
            .history()
            .is_some_and(|history| history.was_told_to_stop);
        let forbids_repeat = attempt.is_some_and(AttemptState::forbids_repeat);
        Limits {
            time_left: deadline.map_or(Span::MAX, |deadline| deadline.end.span_since(self.now())),
            looks_at_deadline: self.site.is_poll && deadline == times.deadline,
            objection: forbids_repeat.then_some(Reason::NotRepeatable),
            was_last: was_told_to_stop || attempt.is_some_and(AttemptState::is_last),
            is_nested: self.is_left_to_another_call(overview, inner_calls, exempt),
            breaker_is_open: breaker.is_some_and(|it| it.state() == BreakerState::Open),
            has_queue: overview.queue.is_some(),
            clamps_long_hint: self.site.clamps_long_hint,
            starts_over: false,
            is_uncounted: false,
            hedges: self.history().map_or(0, |history| history.hedges),
        }
    }

    /// Whether retrying is the job of a call around this one, or of one inside it.
    #[inline]
    fn is_left_to_another_call(
        &self,
        overview: &Overview<'_>,
        inner_calls: &InnerCalls,
        exempt: Exempt,
    ) -> bool {
        if exempt.from_all || self.scope.is_alone() {
            return false;
        }
        if is_left_to_inner(overview, inner_calls) {
            return true;
        }
        // No caller would repeat a call that has drawn a key.
        if overview.attempt.is_some_and(AttemptState::has_key) {
            return false;
        }
        let function = self.scope.function;
        let is_held = scope::read(|inherited| {
            inherited.runs_once || !exempt.from_hold && inherited.holds(function)
        });
        // In a recursion only the outermost call retries, or each level would walk all those
        // beneath it again.
        is_held || inner_calls.gave_up().contains(&function) && scope::is_directly_in(function)
    }

    /// Why the call's commits forbid a retry. The next attempt of a worker does new work, and so
    /// repeats none of the commits inside it.
    #[inline]
    pub(super) fn objection(&self) -> Option<Reason> {
        self.scope
            .objection()
            .filter(|_| !self.is_worker() || self.is_part_of_commit())
    }

    /// Whether the attempt has run for `reset_after`.
    #[inline]
    pub(super) fn has_lasted(&self, policy: &Policy) -> bool {
        let Some(reset_after) = policy.healthy_spell() else {
            return false;
        };
        self.attempt_start()
            .is_some_and(|start| self.now().since(start) >= reset_after)
    }

    /// Whether the call runs in the step of a caller's commit, so that each of its attempts may
    /// take effect.
    #[inline]
    pub(crate) fn is_part_of_commit(&self) -> bool {
        !self.is_idempotent && scope::is_in_commit()
    }
}

pub(super) fn is_left_to_inner(overview: &Overview<'_>, inner_calls: &InnerCalls) -> bool {
    overview.leaves_retries_to_inner && !inner_calls.gave_up().is_empty()
}

/// Jitter for the waits that the schedule does not give.
pub(super) fn jittered(wait: Duration, policy: &Policy) -> Duration {
    const STEPS: u32 = 1_000;
    if !policy.has_jitter() {
        return wait;
    }
    let step = (entropy::seed() % u64::from(STEPS)) as u32 + 1;
    wait.saturating_mul(step) / STEPS
}
