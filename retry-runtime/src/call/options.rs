use std::borrow::Cow;
use std::hash::Hash;
use std::time::Duration;

use super::Site;
use crate::engine::Policy;
use crate::engine::policy::LONGEST;
use crate::guards::Key;
use crate::guards::breaker::{Breaker, KeyedBreaker};
use crate::guards::budget::{Account, Budget};
use crate::guards::limiter::{KeyedLimiter, Limiter};
use crate::platform::clock::{self, Deadline, Moment};
use crate::platform::switches;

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
    pub(super) warn_after: Option<u32>,
    /// Only known if the policy has `reset_after`.
    pub(super) started: Option<Moment>,
    /// Its attempts have something to tell the calls inside, or to hear from them.
    pub(super) always_frames: bool,
    key: Option<Key>,
    pub(super) breaker: Option<KeyedBreaker<'static>>,
    pub(super) budget: Option<Account>,
    pub(super) limiter: Option<KeyedLimiter>,
}

/// The options `limiter_key` and `cost`. They are apart so that only a function that has them sets them up.
pub struct Demand {
    key: Option<Key>,
    cost: u64,
}

impl Demand {
    #[inline]
    pub fn new(cost: u64) -> Self {
        Self { key: None, cost }
    }

    #[inline]
    pub fn key<K: Hash + ?Sized>(self, key: &K) -> Self {
        Self { key: Some(Key::of(key)), ..self }
    }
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
    pub fn timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout.map(|timeout| timeout.min(LONGEST));
    }

    #[inline]
    pub fn warn_after(&mut self, attempts: u32) {
        self.warn_after = Some(attempts);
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

// Set at the first poll, since names depend on the sandbox, and times on the clock.
impl Options {
    #[inline(always)]
    pub fn breaker(&mut self, breaker: Cow<'static, Breaker>) {
        self.breaker = Some(KeyedBreaker::new(breaker, self.key));
    }

    #[inline(always)]
    pub fn budget(&mut self, budget: Cow<'static, Budget>) {
        self.budget = Some(Account::new(budget));
    }

    #[inline]
    pub fn limiter(&mut self, limiter: Cow<'static, Limiter>) {
        self.limiter = Some(KeyedLimiter::new(limiter));
    }

    /// Comes after `limiter`.
    #[inline]
    pub fn demand(&mut self, demand: Demand) {
        self.limiter.iter_mut().for_each(|limiter| (limiter.key, limiter.cost) = (demand.key, demand.cost));
    }

    #[inline]
    pub fn start_clocks(&mut self, site: &Site) {
        let policy = self.policy.as_ref().unwrap_or_else(|| site.policy());
        self.deadline = policy.time_limit().map(Deadline::after);
        self.started = policy.healthy_spell().map(|_| clock::now());
    }

    #[inline]
    pub fn without_log(&mut self) {
        self.breaker.iter_mut().for_each(|breaker| breaker.is_logged = false);
        self.limiter.iter_mut().for_each(|limiter| limiter.is_logged = false);
    }
}

impl Policy {
    /// For middleware: whether it may make a first attempt by itself, and skip `#[retry]` if that succeeds.
    ///
    /// It is `false` if the policy has a deadline or `reset_after`, and while a listener, statistics, metrics, a sandbox or
    /// chaos is on. It cannot know of guards or a `timeout`, which also need the attribute from the start. After a
    /// failure, call the `#[retry]` function, and have its body return that failure as its first attempt.
    ///
    /// ```
    /// # use {retry_runtime::Policy, std::time::Duration};
    /// assert!(Policy::new().is_idle_until_failure());
    /// assert!(!Policy::new().deadline(Duration::from_secs(5)).is_idle_until_failure());
    /// ```
    #[inline]
    #[must_use]
    pub fn is_idle_until_failure(&self) -> bool {
        #[cfg(feature = "chaos")]
        if crate::registry::injections::any_active() {
            return false;
        }
        self.time_limit().is_none() && self.healthy_spell().is_none() && !(switches::any_on() && switches::watched())
    }
}
