use std::borrow::Cow;
use std::hash::Hash;
use std::time::Duration;

use super::Site;
use super::nesting::Nested;
use crate::breaker::{Gate, Key};
use crate::policy::LONGEST;
use crate::world::clock::{self, Moment};
use crate::{Breaker, Budget, Policy, TimedOut};

/// The options and the state that only some functions need. A plain `#[retry]` has `()` in its place.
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
    #[inline(always)]
    pub(super) fn start(&mut self, site: &'static Site) {
        if let Some(breaker) = site.breaker.get(Breaker::named) {
            self.gate = Some(Gate::new(breaker, self.key));
        }
        if let Some(budget) = site.budget.get(Budget::named) {
            self.budget = Some(budget);
        }
        if let Some(limit) = self.policy.as_ref().unwrap_or(&site.policy).time_limit() {
            self.deadline = Some(clock::now().plus(limit));
        }
        // Behind a breaker, a call counts once it is admitted.
        if self.gate.is_none() {
            self.count_call();
        }
    }

    #[inline]
    pub(super) fn count_call(&self) {
        if let Some(budget) = &self.budget {
            budget.deposit();
        }
    }
}

/// `()` or [`Setup`].
pub trait Extras {
    fn setup(&mut self) -> Option<&mut Setup>;
}

impl Extras for () {
    #[inline(always)]
    fn setup(&mut self) -> Option<&mut Setup> {
        None
    }
}

impl Extras for Setup {
    #[inline(always)]
    fn setup(&mut self) -> Option<&mut Setup> {
        Some(self)
    }
}
