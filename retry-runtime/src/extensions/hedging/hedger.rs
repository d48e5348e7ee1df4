//! When a hedge is due, and whether it may start.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use super::shared::Hedging;
use crate::engine::call::limits::Exempt;
use crate::engine::call::state::CallState;
use crate::engine::failure::Failure;
use crate::engine::guard::{Admission, Guard, Obstacle, Overview, Refusal, Turn};
use crate::engine::policy::{LONGEST, Reason};
use crate::engine::site::Site;
use crate::engine::span::Span;
use crate::engine::time::simulation;

/// With a fixed delay, hedges add this share to the load at most.
const SHARE_WITH_FIXED_DELAY: f64 = 0.1;

#[derive(Clone, Copy)]
pub enum HedgeAfter {
    Delay(Duration),
    Quantile(f64),
}

impl HedgeAfter {
    /// The most that hedges add to the load.
    fn share(self) -> f64 {
        match self {
            Self::Delay(_) => SHARE_WITH_FIXED_DELAY,
            Self::Quantile(quantile) => 2.0 * (1.0 - quantile),
        }
    }
}

/// One call's part in the hedging of its name.
pub struct Hedger {
    after: HedgeAfter,
    shared: Cow<'static, Arc<Hedging>>,
}

/// A hedge that the guards have admitted.
pub(super) struct Admitted<G> {
    pub(super) guards: G,
    pub(super) is_injected: bool,
}

impl Hedger {
    /// Counts a call, which earns its name a part of a hedge.
    #[inline]
    pub fn start(after: Option<HedgeAfter>, site: &'static Site) -> Option<Self> {
        let after = after?;
        let by_name = || Hedging::named(site.name());
        // A simulation's table is never kept, since the next call may be in another simulation.
        let shared = if simulation::is_entered() {
            Cow::Owned(by_name())
        } else {
            Cow::Borrowed(site.attachments.get_or_init(by_name))
        };
        shared.earn(after.share());
        Some(Self { after, shared })
    }

    pub(super) fn delay(&self) -> Option<Duration> {
        match self.after {
            HedgeAfter::Delay(delay) => Some(delay.min(LONGEST)),
            HedgeAfter::Quantile(quantile) => self.shared.quantile(quantile),
        }
    }

    pub(super) fn add_sample(&self, time: Duration) {
        self.shared.add_sample(time, self.after.share());
    }

    pub(super) fn charge(&self, time: Duration, has_won: bool) {
        self.shared.charge(time, has_won);
    }

    /// A service that says it is full has no room for hedges.
    pub(super) fn learn_from(&self, failure: &Failure) {
        if failure.is_overload() || failure.reading().is_too_many_requests() {
            self.shared.note_overload();
        }
    }

    /// A hedge is an early retry, so it needs all that a retry does. `Err` is the log's reason.
    pub(super) fn admit<G: Guard>(
        &self,
        state: &mut CallState,
        first: &G,
        is_shut_down: bool,
    ) -> Result<Admitted<G>, &'static str> {
        let max_attempts = self.ask_call(state, &Overview::of(first), is_shut_down)?;
        let mut guards = first.another();
        let number = state.attempts().saturating_add(1);
        let mut admission = Admission::new(state.site, Turn::Hedge, number);
        if let Err(obstacle) = guards.admit(&mut admission) {
            guards.turn_back();
            self.shared.earn(1.0);
            let reason = match obstacle {
                Obstacle::NotFree(reason) => reason,
                Obstacle::Refused(Refusal::Open(_)) => Reason::BreakerOpen,
                Obstacle::Refused(refusal) => refusal.reason(),
            };
            return Err(reason.as_str());
        }
        let history = state.make_history(1);
        history.attempts = number;
        history.hedges = history.hedges.saturating_add(1);
        history.max_attempts = max_attempts;
        Ok(Admitted {
            guards,
            is_injected: admission.is_injected,
        })
    }

    /// Asks all but the guards, and pays the cap on hedges. Gives the policy's `max_attempts`.
    fn ask_call(
        &self,
        state: &CallState,
        overview: &Overview<'_>,
        is_shut_down: bool,
    ) -> Result<Option<u32>, &'static str> {
        let skip_if = |condition: bool, reason| if condition { Err(reason) } else { Ok(()) };
        skip_if(
            has_effect(state, overview) || state.is_part_of_commit(),
            "committing",
        )?;
        skip_if(is_shut_down, Reason::Shutdown.as_str())?;
        let policy = state.policy(overview);
        let mut limits = state.limits(overview, &state.scope.inner_calls(), Exempt::default());
        limits.was_last |= policy.is_slowed;
        let schedule = state
            .history()
            .and_then(|history| history.schedule.as_ref());
        limits
            .reason_to_stop(&policy, schedule)
            .map_err(Reason::as_str)?;
        skip_if(limits.time_left == Span::ZERO, Reason::Deadline.as_str())?;
        self.shared.spend()?;
        Ok(policy.max_attempts())
    }
}

/// An attempt that has committed or progressed has to be the only one.
pub(super) fn has_effect(state: &CallState, overview: &Overview<'_>) -> bool {
    let has_progressed = overview
        .attempt
        .is_some_and(|attempt| attempt.progress().is_some());
    has_progressed || state.scope.objection().is_some()
}
