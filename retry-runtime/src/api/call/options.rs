use std::borrow::Cow;
use std::fmt;
use std::hash::Hash;
use std::sync::OnceLock;
use std::time::Duration;

use super::names::guard_of;
use crate::engine::attempt_state::AttemptState;
use crate::engine::breaker::Breaker;
use crate::engine::budget::Budget;
use crate::engine::computed::Computed;
use crate::engine::key::Key;
use crate::engine::policy::Policy;
use crate::engine::scope::FunctionId;
use crate::extensions::hedging::Hedger;
use crate::extensions::limiter::{KeyedLimiter, Limiter};

/// The options of one [`Call`](super::Call). Each method sets the option of [`retry`](crate::retry)
/// with the same name.
#[derive(Default)]
pub struct Options {
    pub(super) computed: Computed,
    pub(super) timeout: Option<Duration>,
    pub(super) hedge: Option<Duration>,
    pub(super) breaker: Option<Cow<'static, Breaker>>,
    pub(super) key: Option<Key>,
    pub(super) budget: Option<Cow<'static, Budget>>,
    pub(super) limiter: Option<Cow<'static, Limiter>>,
    pub(super) limiter_key: Option<Key>,
    pub(super) cost: Option<u64>,
    pub(super) priority: Option<i32>,
    pub(super) is_idempotent: bool,
    pub(super) function: Option<FunctionId>,
    pub(super) of_call: OfCall,
}

/// What lies beside a call, so that its bodies and its guards can borrow it. Each call makes it
/// anew.
#[derive(Default)]
pub(super) struct OfCall {
    /// Most calls never ask for their `Attempt`, and are spared the ledger that it shares.
    pub(super) attempt: OnceLock<AttemptState>,
    pub(super) breaker: Option<Cow<'static, Breaker>>,
    pub(super) budget: Option<Cow<'static, Budget>>,
    pub(super) limiter: Option<Box<KeyedLimiter>>,
    pub(super) hedger: Option<Hedger>,
}

impl Options {
    /// The default policy, and no guard.
    #[inline]
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// The count, the waits and the deadline.
    #[inline]
    pub fn policy(&mut self, policy: Policy) {
        self.computed.policy = Some(policy);
    }

    /// The longest that one attempt may take.
    #[inline]
    pub fn timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// The delay after which a [`Race`](super::Race) starts a second attempt.
    #[inline]
    pub fn hedge(&mut self, delay: Option<Duration>) {
        self.hedge = delay;
    }

    /// The guards of these names, as `breaker = "name"` and its like give them.
    pub fn named_guards(
        &mut self,
        breaker: Option<&'static str>,
        budget: Option<&'static str>,
        limiter: Option<&'static str>,
    ) {
        self.breaker = breaker
            .map(|name| guard_of(name).get())
            .or(self.breaker.take());
        self.budget = budget
            .map(|name| guard_of(name).get())
            .or(self.budget.take());
        self.limiter = limiter
            .map(|name| guard_of(name).get())
            .or(self.limiter.take());
    }

    /// A circuit breaker. A borrowed one spares the call a write to its count of references.
    #[inline]
    pub fn breaker(&mut self, breaker: Cow<'static, Breaker>) {
        self.breaker = Some(breaker);
    }

    /// Gives this value its own state in the breaker.
    #[inline]
    pub fn key<K: Hash + ?Sized>(&mut self, key: &K) {
        self.key = Some(Key::of(key));
    }

    /// A retry budget.
    #[inline]
    pub fn budget(&mut self, budget: Cow<'static, Budget>) {
        self.budget = Some(budget);
    }

    /// A limiter.
    #[inline]
    pub fn limiter(&mut self, limiter: Cow<'static, Limiter>) {
        self.limiter = Some(limiter);
    }

    /// Gives this value its own limit, rate and pause in the limiter.
    #[inline]
    pub fn limiter_key<K: Hash + ?Sized>(&mut self, key: &K) {
        self.limiter_key = Some(Key::of(key));
    }

    /// What each attempt counts towards the limiter's `cost_rate`.
    #[inline]
    pub fn cost(&mut self, cost: u64) {
        self.cost = Some(cost);
    }

    /// Its place in the queues of limiters, and that of the calls inside it. The highest goes
    /// first.
    #[inline]
    pub fn priority(&mut self, priority: i32) {
        self.priority = Some(priority);
    }

    /// Whether the call's own steps are safe to repeat: its `committing()`, its key and its
    /// unfinished tasks.
    #[inline]
    pub fn idempotent(&mut self, is_idempotent: bool) {
        self.is_idempotent = is_idempotent;
    }

    /// Makes the calls that give the same `owner`, by its address, count as one function [in
    /// layers](crate::guide::retrying_safely). By default, those with the same name do.
    pub fn function_of<T: ?Sized>(&mut self, owner: &T) {
        self.function = Some(FunctionId::of(owner));
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("policy", &self.computed.policy)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}
