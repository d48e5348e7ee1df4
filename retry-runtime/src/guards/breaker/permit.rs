//! The one way in for an attempt, and the one way out.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::state::{ADMITS, GENERATION_SHIFT, IGNORES_SUCCESS};
use super::{Breaker, Key};
use crate::errors::CircuitOpen;
use crate::events::guards::{BreakerState, BreakerStats, WatchedBreaker};
use crate::guards::Outcome;
use crate::platform::clock::{self, Moment};
use crate::platform::sync::modelled::lock;

/// A breaker as one call meets it. A named one is borrowed, so that a success writes no shared count.
pub(crate) struct KeyedBreaker<'a> {
    pub(super) breaker: Cow<'a, Breaker>,
    key: Option<Key>,
}

/// Lets one attempt run. It ends with one outcome, or as abandoned when it is dropped.
#[derive(Default)]
pub(crate) struct Permit<'a> {
    /// `None` before it is granted, and once it has ended.
    issuer: Option<&'a KeyedBreaker<'a>>,
    /// Of the circuit that admitted it. The result of an earlier one is stale.
    pub(super) generation: u64,
    pub(super) probe: Option<u64>,
    /// Only known if the breaker looks for slow calls.
    pub(super) started: Option<Moment>,
}

impl<'a> KeyedBreaker<'a> {
    #[inline]
    pub(crate) fn new(breaker: Cow<'a, Breaker>, key: Option<Key>) -> Self {
        Self { breaker, key }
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
            Some(summary) => permit.generation = summary >> GENERATION_SHIFT,
            None => self.admit_under_lock(permit)?,
        }
        permit.issuer = Some(self);
        Ok(())
    }

    #[cold]
    fn admit_under_lock(&self, permit: &mut Permit<'_>) -> Result<(), CircuitOpen> {
        let admitted = self.breaker.update(|state, now| state.admit(self.key, permit, now));
        admitted.map_err(|retry_in| CircuitOpen::new(self.name().clone(), retry_in))
    }
}

impl WatchedBreaker for KeyedBreaker<'_> {
    fn name(&self) -> &Arc<str> {
        &self.breaker.0.name
    }

    fn state(&self) -> BreakerState {
        if self.summary_with(ADMITS).is_some() {
            return BreakerState::Closed;
        }
        let now = clock::now();
        lock(&self.breaker.0.state).state(self.key, now)
    }

    fn stats(&self) -> BreakerStats {
        self.breaker.stats()
    }
}

impl Permit<'_> {
    #[inline(always)]
    pub(crate) fn end(&mut self, outcome: Outcome) {
        let Some(issuer) = self.issuer.take() else { return };
        if outcome != Outcome::Answered || issuer.summary_with(IGNORES_SUCCESS).is_none() {
            self.end_under_lock(issuer, outcome);
        }
    }

    #[cold]
    fn end_under_lock(&self, issuer: &KeyedBreaker<'_>, outcome: Outcome) {
        if outcome != Outcome::Abandoned || self.probe.is_some() {
            issuer.breaker.update(|state, now| state.record(issuer.key, self, outcome, now));
        }
    }
}

impl Drop for Permit<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.end(Outcome::Abandoned);
    }
}
