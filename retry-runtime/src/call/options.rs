use std::borrow::Cow;
use std::hash::Hash;
use std::time::Duration;

use super::Site;
use crate::engine::Policy;
use crate::engine::policy::LONGEST;
use crate::guards::breaker::{Breaker, Key, KeyedBreaker};
use crate::guards::budget::{Account, Budget};
use crate::platform::clock::Deadline;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nested {
    Inner,
    Outer,
}

/// The options of one call that only some functions have. Nothing in them changes once its first attempt starts.
#[derive(Default)]
pub struct Options {
    pub(super) policy: Option<Policy>,
    pub(super) deadline: Option<Deadline>,
    pub(super) timeout: Option<Duration>,
    pub(super) nested: Option<Nested>,
    /// Its attempts have something to tell the calls inside, or to hear from them.
    pub(super) always_frames: bool,
    key: Option<Key>,
    pub(super) breaker: Option<KeyedBreaker<'static>>,
    pub(super) budget: Option<Account>,
}

// Set as the function starts, where `self` and the arguments have not been moved yet.
impl Options {
    #[inline(always)]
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
        self.breaker = Some(KeyedBreaker::new(Cow::Owned(breaker.clone()), self.key));
    }

    #[inline]
    pub fn budget(&mut self, budget: &Budget) {
        self.budget = Some(Account::new(Cow::Owned(budget.clone())));
    }

    #[inline]
    pub fn timeout(&mut self, timeout: Duration) {
        self.timeout = Some(timeout.min(LONGEST));
    }

    #[inline]
    pub fn nested(&mut self, nested: Nested) {
        (self.nested, self.always_frames) = (Some(nested), true);
    }

    #[inline]
    pub fn may_commit(&mut self) {
        self.always_frames = true;
    }
}

// Set at the first poll, since names depend on the sandbox, and the deadline on the clock.
impl Options {
    #[inline(always)]
    pub fn named_breaker(&mut self, breaker: Cow<'static, Breaker>) {
        self.breaker = Some(KeyedBreaker::new(breaker, self.key));
    }

    #[inline(always)]
    pub fn named_budget(&mut self, budget: Cow<'static, Budget>) {
        self.budget = Some(Account::new(budget));
    }

    #[inline]
    pub fn start_deadline(&mut self, site: &Site) {
        self.deadline = self.policy.as_ref().unwrap_or(&site.policy).time_limit().map(Deadline::after);
    }
}
