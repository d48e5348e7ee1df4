//! The one way in for an attempt, and the one way out.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Breaker;
use super::flakiness::LONG_HEALTH;
use super::state::{ADMITS, COUNTS_SUCCESS, GENERATION_SHIFT, IGNORES_SUCCESS};
use crate::error::CircuitOpen;
use crate::guard::{Key, Outcome};
use crate::observe::guards::{BreakerState, BreakerStats, WatchedBreaker};
use crate::scope::{self, Probing};
use crate::sync::modelled::lock;
use crate::time::clock::{self, Moment};

/// A breaker as one call meets it. A named one is borrowed, so that a success writes no shared count.
pub(crate) struct KeyedBreaker<'a> {
    pub(super) breaker: Cow<'a, Breaker>,
    pub(crate) key: Option<Key>,
    /// Whether the changes that this call causes are logged.
    pub(crate) is_logged: bool,
}

/// Lets one attempt run. It ends with one outcome, or as abandoned when it is dropped.
#[derive(Default)]
pub(crate) struct Permit<'a> {
    /// `None` before it is granted, once it has ended, and for an attempt that is part of a probe.
    issuer: Option<&'a KeyedBreaker<'a>>,
    /// The summary of the circuit that admitted it. The result of an earlier generation is stale.
    pub(super) stamp: u64,
    pub(super) probe: Option<u64>,
    /// Only known if the breaker looks for slow calls.
    pub(super) started: Option<Moment>,
}

impl<'a> KeyedBreaker<'a> {
    #[inline]
    pub(crate) fn new(breaker: Cow<'a, Breaker>, key: Option<Key>) -> Self {
        Self { breaker, key, is_logged: true }
    }

    /// The summary, which only speaks for calls without a key, if it has this flag.
    #[inline(always)]
    fn summary_with(&self, flag: u64) -> Option<u64> {
        Some(self.breaker.0.summary.load(Relaxed)).filter(|summary| summary & flag != 0 && self.key.is_none())
    }

    /// Fills in an empty permit, which is cheaper than moving one.
    #[inline(always)]
    pub(crate) fn admit<'p>(&'p self, permit: &mut Permit<'p>) -> Result<(), CircuitOpen> {
        match self.summary_with(ADMITS) {
            Some(summary) => permit.stamp = summary,
            None if self.admit_under_lock(permit)? => {}
            None => return Ok(()),
        }
        permit.issuer = Some(self);
        Ok(())
    }

    #[cold]
    fn admit_under_lock(&self, permit: &mut Permit<'_>) -> Result<bool, CircuitOpen> {
        let inherited = scope::inherited();
        let is_in_probe = |generation| inherited.is_inside(self.probing(generation));
        let admitted = self
            .breaker
            .update_and_log_if(self.is_logged, |state, now| state.admit(self.key, permit, is_in_probe, now));
        admitted.map_err(|retry_in| CircuitOpen::new(self.name().clone(), retry_in))
    }

    /// No two keys of a breaker are half-open in the same generation.
    fn probing(&self, generation: u64) -> Probing {
        Probing { breaker: self.id(), generation }
    }
}

impl WatchedBreaker for KeyedBreaker<'_> {
    fn name(&self) -> &Arc<str> {
        &self.breaker.0.name
    }

    fn id(&self) -> usize {
        Arc::as_ptr(&self.breaker.0).addr()
    }

    fn state(&self) -> BreakerState {
        if self.summary_with(ADMITS).is_some() {
            return BreakerState::Closed;
        }
        lock(&self.breaker.0.state).state(self.key, clock::now())
    }

    fn stats(&self) -> BreakerStats {
        self.breaker.stats()
    }
}

impl Permit<'_> {
    #[inline(always)]
    pub(crate) fn is_probe(&self) -> bool {
        self.probe.is_some()
    }

    /// Whether this is a probe, and that refusal is by its own breaker.
    pub(crate) fn has_crowded_out(&self, refusal: &CircuitOpen) -> bool {
        self.is_probe() && self.issuer.is_some_and(|issuer| std::ptr::eq(&**issuer.name(), refusal.name()))
    }

    pub(crate) fn probing(&self) -> Option<Probing> {
        self.issuer.filter(|_| self.is_probe()).map(|issuer| issuer.probing(self.stamp >> GENERATION_SHIFT))
    }

    #[inline(always)]
    pub(crate) fn end(&mut self, outcome: Outcome) {
        let Some(issuer) = self.issuer.take() else { return };
        if outcome != Outcome::Answered || issuer.summary_with(IGNORES_SUCCESS).is_none() {
            self.record(issuer, outcome);
        }
    }

    #[cold]
    fn record(&self, issuer: &KeyedBreaker<'_>, outcome: Outcome) {
        let is_only_counted = outcome == Outcome::Answered
            && issuer.summary_with(COUNTS_SUCCESS).is_some()
            && issuer.breaker.0.successes.fetch_add(1, Relaxed) < LONG_HEALTH;
        let says_nothing = outcome == Outcome::Abandoned && !self.is_probe() && self.started.is_none();
        if !is_only_counted && !says_nothing {
            issuer
                .breaker
                .update_and_log_if(issuer.is_logged, |state, now| state.record(issuer.key, self, outcome, now));
        }
    }
}

impl Drop for Permit<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.end(Outcome::Abandoned);
    }
}
