//! A breaker as one call meets it: the one way in for an attempt, and the one way out.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::circuits::{ADMITS, COUNTS_SUCCESS, GENERATION_SHIFT, IGNORES_SUCCESS};
use super::flakiness::LONG_HEALTH;
use super::handle::Breaker;
use super::permit::{Outcome, Permit};
use crate::engine::error::CircuitOpen;
use crate::engine::events::guards::{BreakerState, BreakerStats, BreakerView};
use crate::engine::failure::{Diagnosis, Failure};
use crate::engine::guard::{Admission, Guard, Milestone, Obstacle, Overview, Refusal, Turn};
use crate::engine::key::Key;
use crate::engine::policy::Reason;
use crate::engine::scope::{self, Inherited, Probing};

pub struct BreakerGuard<'a> {
    pub(super) breaker: &'a Breaker,
    pub(super) key: Option<Key>,
    pub(super) permit: Permit,
}

impl<'a> BreakerGuard<'a> {
    #[inline(always)]
    pub fn new(breaker: &'a Breaker, key: Option<Key>) -> Self {
        Self {
            breaker,
            key,
            permit: Permit::default(),
        }
    }

    #[inline(always)]
    pub(super) fn take_permit(&mut self, turn: Turn) -> Result<(), Obstacle> {
        let Some(summary) = self.breaker.summary_with(ADMITS, self.key) else {
            return self.take_permit_under_lock(turn);
        };
        self.permit.stamp = summary;
        self.permit.is_held = true;
        Ok(())
    }

    #[cold]
    fn take_permit_under_lock(&mut self, turn: Turn) -> Result<(), Obstacle> {
        if turn == Turn::Hedge && self.state() != BreakerState::Closed {
            return Err(Obstacle::NotFree(Reason::BreakerOpen));
        }
        let (inherited, breaker) = (scope::inherited(), self.id());
        let is_in_probe = |generation| {
            inherited.is_inside(Probing {
                breaker,
                generation,
            })
        };
        let admitted = self
            .breaker
            .update_and_log_if(self.permit.is_logged, |circuits, now| {
                circuits.admit(self.key, &mut self.permit, is_in_probe, now)
            });
        let refuse = |retry_in| Refusal::Open(CircuitOpen::new(self.name().clone(), retry_in));
        self.permit.is_held = admitted.map_err(refuse).map_err(Obstacle::Refused)?;
        Ok(())
    }

    #[inline]
    pub(super) fn is_probe(&self) -> bool {
        self.permit.probe.is_some()
    }

    #[inline(always)]
    pub(super) fn end(&mut self, outcome: Outcome) {
        if !std::mem::take(&mut self.permit.is_held) {
            return;
        }
        let ignores_it = || {
            self.breaker
                .summary_with(IGNORES_SUCCESS, self.key)
                .is_some()
        };
        if outcome != Outcome::Answered || !ignores_it() {
            self.record(outcome);
        }
        self.permit.probe = None;
    }

    #[cold]
    fn record(&self, outcome: Outcome) {
        let Self {
            breaker,
            key,
            permit,
        } = self;
        let is_only_counted = outcome == Outcome::Answered
            && breaker.summary_with(COUNTS_SUCCESS, *key).is_some()
            && breaker.0.successes.fetch_add(1, Relaxed) < LONG_HEALTH;
        let says_nothing =
            outcome == Outcome::Abandoned && permit.probe.is_none() && permit.started.is_none();
        if !is_only_counted && !says_nothing {
            breaker.update_and_log_if(self.permit.is_logged, |circuits, now| {
                circuits.record(*key, permit, outcome, now);
            });
        }
    }
}

impl Guard for BreakerGuard<'_> {
    #[inline(always)]
    fn admit(&mut self, admission: &mut Admission) -> Result<(), Obstacle> {
        self.permit.is_logged = admission.site.is_logged;
        self.take_permit(admission.turn())
    }

    fn turn_back(&mut self) {
        self.restart();
    }

    #[inline]
    fn passes_down(&self) -> bool {
        self.is_probe()
    }

    /// The calls inside a probe are a part of it, and would otherwise find no slot.
    #[inline]
    fn pass_down(&self, inherited: &mut Inherited) {
        if self.is_probe() {
            let generation = self.permit.stamp >> GENERATION_SHIFT;
            inherited.add_probe(Probing {
                breaker: self.id(),
                generation,
            });
        }
    }

    /// A probe must not last as long as its stream.
    #[inline]
    fn reach(&mut self, milestone: Milestone) {
        if milestone == Milestone::Advanced {
            self.succeeded();
        }
    }

    #[inline(always)]
    fn succeeded(&mut self) {
        self.end(Outcome::Answered);
    }

    fn failed(&mut self, failure: &Failure) {
        self.end(match failure.diagnosis {
            Diagnosis::Ignored => Outcome::Abandoned,
            _ if failure.has_progressed => Outcome::Answered,
            Diagnosis::Answered | Diagnosis::Conflict => Outcome::Answered,
            Diagnosis::Failed | Diagnosis::Overloaded | Diagnosis::TimedOut => Outcome::Failed,
            Diagnosis::RateLimited { has_queue: false } => Outcome::RateLimited,
            Diagnosis::CrowdedOut => Outcome::Crowded,
            Diagnosis::RateLimited { has_queue: true }
            | Diagnosis::Unrelated
            | Diagnosis::CutShort => Outcome::Abandoned,
        });
    }

    fn restart(&mut self) {
        self.end(Outcome::Abandoned);
        self.permit = Permit::default();
    }

    #[inline]
    fn describe<'a>(&'a self, overview: &mut Overview<'a>) {
        overview.breaker = Some(self);
        overview.is_probe = self.is_probe();
    }

    fn another(&self) -> Self {
        Self::new(self.breaker, self.key)
    }
}

impl Drop for BreakerGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.permit.is_held {
            self.record(Outcome::Abandoned);
        }
    }
}

impl BreakerView for BreakerGuard<'_> {
    fn name(&self) -> &Arc<str> {
        BreakerView::name(self.breaker)
    }

    fn id(&self) -> usize {
        self.breaker.id()
    }

    fn state(&self) -> BreakerState {
        self.breaker.state_for(self.key)
    }

    fn stats(&self) -> BreakerStats {
        self.breaker.stats()
    }
}
