use std::borrow::Cow;
use std::hash::Hash;
use std::time::Duration;

use super::nesting::Nested;
use super::site::{Handles, Site};
use crate::breaker::{Gate, Key, Pass};
use crate::policy::LONGEST;
use crate::world::clock::{self, Moment};
use crate::{Breaker, Budget, CircuitOpen, Policy, TimedOut};

/// The options and the state that only some functions need.
#[derive(Default)]
pub struct Setup {
    pub(super) policy: Option<Policy>,
    pub(super) gate: Option<Gate>,
    key: Option<Key>,
    pub(super) budget: Option<Cow<'static, Budget>>,
    pub(super) timeout: Option<Duration>,
    pub(super) nested: Option<Nested>,
    pub(super) deadline: Option<Moment>,
    /// About the latest attempt.
    pub(super) timed_out: Option<TimedOut>,
    /// About the latest attempt.
    pub(super) inner_gave_up: bool,
    pub(super) gave_up: bool,
}

impl Setup {
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    pub fn policy(&mut self, policy: Policy) {
        self.policy = Some(policy);
    }

    /// Comes before `breaker`.
    #[inline]
    pub fn key<K: Hash + ?Sized>(&mut self, key: &K) {
        self.key = Some(Key::of(key));
    }

    #[inline]
    pub fn breaker(&mut self, breaker: &Breaker) {
        self.gate = Some(Gate::new(Cow::Owned(breaker.clone()), self.key));
    }

    #[inline]
    pub fn budget(&mut self, budget: &Budget) {
        self.budget = Some(Cow::Owned(budget.clone()));
    }

    #[inline]
    pub fn timeout(&mut self, timeout: Duration) {
        self.timeout = Some(timeout.min(LONGEST));
    }

    #[inline]
    pub fn nested(&mut self, nested: Nested) {
        self.nested = Some(nested);
    }

    /// What must wait for the first poll: names, which depend on the sandbox, and the clock.
    pub(super) fn begin(&mut self, site: &'static Site) {
        let (breaker, budget) = site.handles();
        if let Some(breaker) = breaker {
            self.gate = Some(Gate::new(breaker, self.key));
        }
        if budget.is_some() {
            self.budget = budget;
        }
        if let Some(limit) = self.policy.as_ref().unwrap_or(&site.policy).time_limit() {
            self.deadline = Some(clock::now().plus(limit));
        }
        // Behind a breaker, a call counts once it is admitted.
        if self.gate.is_none() {
            self.count_call();
        }
    }

    /// The state of a call whose first attempt has been admitted with `pass`, and counted.
    pub(super) fn after_shortcut(site: &'static Site, pass: Pass) -> Self {
        let (breaker, budget) = site.known_handles().map(Handles::borrow).unwrap_or_default();
        Self { gate: breaker.map(|breaker| Gate::passed(breaker, pass)), budget, ..Self::default() }
    }

    pub(super) fn admit(&mut self, is_first: bool) -> Result<(), CircuitOpen> {
        if let Some(gate) = &mut self.gate {
            gate.admit()?;
            if is_first {
                self.count_call();
            }
        }
        Ok(())
    }

    fn count_call(&self) {
        if let Some(budget) = &self.budget {
            budget.deposit();
        }
    }
}
