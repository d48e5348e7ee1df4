use std::borrow::Cow;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use super::attendance::Attendance;
use super::hedge::{HedgeAfter, Hedger};
use super::notes::Notes;
use super::site::Site;
use crate::scope::{FunctionId, Progress, Reports};
use crate::guard::Key;
use crate::guard::breaker::{Breaker, KeyedBreaker};
use crate::guard::budget::{Account, Budget};
use crate::guard::limiter::{KeyedLimiter, Limiter};
use crate::policy::{LONGEST, Policy};
use crate::time::clock::{self, Deadline, Moment};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "public only to generated code")]
pub enum Nested {
    Inner,
    Outer,
}

/// The options of one [`Call`](super::Call). Each method sets the option of [`retry`](crate::retry) with the same name.
///
/// ```
/// # use retry_runtime::{Policy, call::Options};
/// let mut options = Options::new();
/// options.policy(Policy::new().max(5));
/// options.timeout(Some(std::time::Duration::from_secs(2)));
/// ```
#[derive(Default)]
pub struct Options {
    pub(super) policy: Option<Policy>,
    pub(super) deadline: Option<Deadline>,
    pub(super) timeout: Option<Duration>,
    pub(super) nested: Option<Nested>,
    pub(super) warn_after: Option<u32>,
    pub(super) seed: Option<u64>,
    /// Only known if the policy has `reset_after`.
    pub(super) started: Option<Moment>,
    /// Whether the calls inside inherit anything from its attempts.
    pub(super) passes_down: bool,
    /// Whether its body or `restore` reaches the ledger through the notes.
    shares_ledger: bool,
    pub(super) is_transaction: bool,
    pub(super) function: Option<FunctionId>,
    key: Option<Key>,
    limiter_key: Option<Key>,
    cost: Option<u64>,
    pub(super) priority: Option<i32>,
    pub(super) breaker: Option<KeyedBreaker<'static>>,
    pub(super) budget: Option<Account>,
    pub(super) limiter: Option<KeyedLimiter>,
    pub(super) hedger: Option<Hedger>,
    /// Only a stream has a consumer.
    pub(super) attendance: Option<Arc<Attendance>>,
    pub(super) notes: Notes,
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
        self.policy = Some(policy);
    }

    /// The longest that one attempt may take.
    #[inline]
    pub fn timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout.map(|timeout| timeout.min(LONGEST));
    }

    /// The delay after which a [`Race`](super::Race) starts a second attempt.
    #[inline]
    pub fn hedge(&mut self, delay: Option<Duration>) {
        self.hedger = delay.map(|delay| Hedger::new(HedgeAfter::Delay(delay.min(LONGEST))));
    }

    /// The guards of these names, as `breaker = "name"` and its like give them.
    pub fn named_guards(
        &mut self,
        breaker: Option<&'static str>,
        budget: Option<&'static str>,
        limiter: Option<&'static str>,
    ) {
        breaker.into_iter().for_each(|name| self.breaker(Breaker::by_computed_name(name)));
        budget.into_iter().for_each(|name| self.budget(Budget::by_computed_name(name)));
        limiter.into_iter().for_each(|name| self.limiter(Limiter::by_computed_name(name)));
    }

    /// A circuit breaker. A borrowed one spares the call a write to its count of references.
    #[inline]
    pub fn breaker(&mut self, breaker: Cow<'static, Breaker>) {
        self.breaker = Some(KeyedBreaker::new(breaker, None));
    }

    /// Gives this value its own state in the breaker.
    #[inline]
    pub fn key<K: Hash + ?Sized>(&mut self, key: &K) {
        self.key = Some(Key::of(key));
    }

    /// A retry budget.
    #[inline]
    pub fn budget(&mut self, budget: Cow<'static, Budget>) {
        self.budget = Some(Account::new(budget));
    }

    /// A limiter.
    #[inline]
    pub fn limiter(&mut self, limiter: Cow<'static, Limiter>) {
        self.limiter = Some(KeyedLimiter::new(limiter));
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

    /// Its place in the queues of limiters, and that of the calls inside it. The highest goes first.
    #[inline]
    pub fn priority(&mut self, priority: i32) {
        self.priority = Some(priority);
        self.passes_down = true;
    }

    /// Whether the call's own steps are safe to repeat: its `committing()`, its key and its unfinished tasks.
    #[inline]
    pub fn idempotent(&mut self, is_idempotent: bool) {
        self.notes.is_idempotent = is_idempotent;
    }

    /// Makes the calls that give the same `owner`, by its address, count as one function [in layers](crate::guide::layers).
    /// By default, those with the same name do.
    pub fn function_of<T: ?Sized>(&mut self, owner: &T) {
        self.function = Some(FunctionId::of(owner));
    }

    #[doc(hidden)]
    pub fn hedge_at_quantile(&mut self, quantile: f64) {
        self.hedger = Some(Hedger::new(HedgeAfter::Quantile(quantile)));
    }

    #[doc(hidden)]
    #[inline]
    pub fn warn_after(&mut self, attempts: u32) {
        self.warn_after = Some(attempts);
    }

    #[doc(hidden)]
    #[inline]
    pub fn seed(&mut self, seed: u64) {
        self.seed = Some(seed);
    }

    #[doc(hidden)]
    #[inline]
    pub fn nested(&mut self, nested: Nested) {
        self.nested = Some(nested);
        self.passes_down = true;
    }

    #[doc(hidden)]
    #[inline]
    pub fn transaction(&mut self) {
        self.is_transaction = true;
        self.nested(Nested::Outer);
    }

    #[doc(hidden)]
    #[inline]
    pub fn share_ledger(&mut self) {
        self.shares_ledger = true;
    }

    #[doc(hidden)]
    #[inline]
    pub fn progress_item_by_item(&mut self) {
        self.notes.progress_covers = Progress::OneItem;
    }

    /// Whether a timeout or a refusal can take the place of an attempt's error.
    pub(super) fn may_make_own_error(&self) -> bool {
        self.timeout.is_some() || self.breaker.is_some() || self.limiter.is_some()
    }

    /// Does what has to wait for the first poll, since it depends on the clock or the sandbox. Gives the time, if it has read that.
    #[inline(always)]
    pub(super) fn start(&mut self, site: &'static Site) -> Option<Moment> {
        let policy = self.policy.as_ref().unwrap_or_else(|| site.policy());
        self.deadline = policy.time_limit().map(Deadline::after);
        self.started = policy.healthy_spell().map(|_| clock::now());
        self.passes_down |= self.deadline.is_some() || self.limiter.is_some();
        if self.shares_ledger {
            self.notes.reports = Some(Reports::new());
        }
        if let Some(breaker) = &mut self.breaker {
            breaker.key = self.key;
            breaker.is_logged = site.function.is_logged;
        }
        if let Some(limiter) = &mut self.limiter {
            limiter.key = self.limiter_key;
            limiter.cost = self.cost.unwrap_or(1);
            limiter.is_logged = site.function.is_logged;
        }
        if let Some(hedger) = &mut self.hedger {
            hedger.start(site);
        }
        self.deadline.map(|deadline| deadline.start).or(self.started)
    }
}

macro_rules! by_computed_name {
    ($($guard:ident),*) => {$(
        impl $guard {
            pub(crate) fn by_computed_name(name: &'static str) -> Cow<'static, Self> {
                #[cfg(feature = "catalog")]
                crate::settings::catalog::note_computed(crate::settings::catalog::Kind::$guard, name);
                Cow::Owned(Self::named(name))
            }
        }
    )*};
}
by_computed_name!(Breaker, Budget, Limiter);

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("policy", &self.policy).field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
