//! The steps of a call. They are inlined into every function, so each leaves all but a first
//! attempt that succeeds to a cold method of [`CallState`].
//!
//! Without the `inline(always)` here and in `scope`, a plain call takes about twice the
//! instructions.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::ops::ControlFlow;
use std::time::Duration;

use super::judgement::Judgement;
use super::outcome::Outcome;
use super::ready::Ready;
use super::state::CallState;
use super::wait::Wait;
use super::warnings;
use crate::engine::attempt::{Attempt, CostMeter};
use crate::engine::attempt_state::AttemptState;
use crate::engine::error::{LastFailure, TimedOut};
use crate::engine::guard::{Admission, Guard, Overview, Turn};
use crate::engine::policy::{OwnBackoff, Policy, Reason};
use crate::engine::scope::Ledger;
use crate::engine::site::Site;
use crate::engine::span::Span;

/// One call of a function whose guards are `G`.
pub struct Call<G> {
    // These come first, so that a call which is dropped gives its permits back before anyone hears
    // of its end.
    pub(crate) guards: G,
    pub(crate) state: CallState,
}

/// Setting a call up.
impl<G: Guard> Call<G> {
    #[inline(always)]
    pub fn new(site: &'static Site, guards: G) -> Self {
        Self {
            guards,
            state: CallState::new(site),
        }
    }

    /// For a name that is only known at run time. To its callers, it stays the same function.
    #[inline]
    pub fn rename(&mut self, renamed: &'static Site) {
        self.state.site = renamed;
    }

    #[inline]
    pub fn set_idempotent(&mut self, is_idempotent: bool) {
        self.state.is_idempotent = is_idempotent;
        self.state.make_eventful_if(is_idempotent);
    }

    /// Takes the ledger in which the body notes its own commits.
    #[inline]
    pub fn share_ledger_with(&mut self, attempt: &AttemptState) {
        self.state.scope.share(attempt.reports.clone());
        self.state.make_eventful();
    }

    #[inline]
    pub fn warn_if_long_lived(&self, policy: &Policy, has_shutdown: bool) {
        warnings::warn_if_long_lived(self.state.site, policy, has_shutdown);
    }
}

/// The loop.
impl<G: Guard> Call<G> {
    /// Asks whether an attempt may start. It is asked before each one, and again after each wait.
    #[inline(always)]
    pub fn ready(&mut self) -> Ready {
        let Self { guards, state } = self;
        let mut started = 0;
        if state.is_eventful() {
            started = state.history().map_or(0, |history| history.attempts);
            if let Some(halt) = state.resume(guards) {
                return halt.into();
            }
        }
        let turn = if started == 0 {
            Turn::First
        } else {
            Turn::Retry
        };
        let mut admission = Admission::new(state.site, turn, started.saturating_add(1));
        if let Err(obstacle) = guards.admit(&mut admission) {
            return state.meet(obstacle, guards).into();
        }
        if state.is_eventful() || admission.is_timed {
            state.begin_attempt(admission.now, admission.is_timed);
        }
        if admission.is_injected {
            state.is_injected = true;
        }
        Ready::Go
    }

    /// The wait that [`ready`](Self::ready) has asked for.
    #[inline]
    pub fn wait<'guards>(&mut self) -> Wait<'_, 'guards>
    where
        G: 'guards,
    {
        Wait::new(&mut self.state, &mut self.guards)
    }

    /// The attempt that has been admitted, for its body.
    #[inline]
    pub fn attempt<'call>(
        &self,
        state: &'call AttemptState,
        meter: Option<&'call dyn CostMeter>,
    ) -> Attempt<'call> {
        let times = Overview::of(&self.guards).times;
        Attempt {
            number: self.state.attempts(),
            is_hedge: times.turn == Turn::Hedge,
            deadline: times.deadline_for_body(),
            timeout: times.started.zip(times.timeout.map(Span::duration)),
            meter,
            state,
            classes: G::classes(),
            site: self.state.site,
        }
    }

    /// What the filters see besides the error, if the timeout has cut the attempt off.
    pub fn timed_out(&self) -> Option<TimedOut> {
        let times = Overview::of(&self.guards).times;
        let after = times.timeout.filter(|_| times.is_cut_off)?.duration();
        Some(TimedOut {
            after,
            last_failure: LastFailure::default(),
        })
    }

    /// Takes the attempt's result. `Break` ends the call with it.
    #[inline(always)]
    pub fn settle<R: Outcome>(
        &mut self,
        result: &R,
        judgement: &mut Judgement<R::Error>,
    ) -> ControlFlow<()> {
        self.settle_by(result, judgement, None)
    }

    #[inline(always)]
    pub fn settle_with_backoff<R: Outcome>(
        &mut self,
        result: &R,
        judgement: &mut Judgement<R::Error>,
        mut backoff: impl FnMut(u32) -> Duration,
    ) -> ControlFlow<()> {
        self.settle_by(result, judgement, Some(&mut backoff))
    }

    #[inline(always)]
    fn settle_by<R: Outcome>(
        &mut self,
        result: &R,
        judgement: &mut Judgement<R::Error>,
        own_backoff: OwnBackoff<'_>,
    ) -> ControlFlow<()> {
        let Self { guards, state } = self;
        // With a copy, a success need not store its judgement.
        if let Some(mut failure) = judgement.failure {
            let error = judgement.report(result);
            return state.failed(guards, &mut failure, error.as_ref(), own_backoff);
        }
        guards.succeeded();
        if state.is_eventful() {
            state.succeeded(guards);
        }
        ControlFlow::Break(())
    }

    /// Takes what `on_doubt` gave.
    pub fn resolved<R: Outcome>(&mut self, result: R) -> R {
        let Self { guards, state } = self;
        if result.split().is_ok() {
            state.scope.change_ledger(Ledger::resolve_doubts);
        } else if state.is_open() {
            state.end(Reason::InDoubt, guards, state.attempts(), None);
        }
        state.fell_back(result)
    }

    /// What the function's hooks ask, and whom they tell.
    #[inline(always)]
    pub fn state(&mut self) -> &mut CallState {
        &mut self.state
    }

    #[inline(always)]
    pub fn site(&self) -> Option<&'static Site> {
        Some(self.state.site)
    }
}
