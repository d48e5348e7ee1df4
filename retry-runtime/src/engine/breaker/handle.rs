//! A breaker as its owner sees it, and the one way to change it.

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::circuits::{ADMITS, Circuits, Force};
use super::config::BreakerConfig;
use crate::engine::events::guards::{BreakerState, BreakerStats, BreakerView};
use crate::engine::events::{EventRef, Warning};
use crate::engine::key::Key;
use crate::engine::sync::modelled::{AtomicU64, Mutex, lock};
use crate::engine::time::clock::{self, Moment};

/// A circuit breaker: while a service is down it refuses attempts, and it probes for the service's
/// return. Cheap to clone.
///
/// ```
/// use std::io;
/// use retry_runtime::{Breaker, BreakerConfig, BreakerState, retry};
///
/// #[retry(base = "1ms", breaker = "db")]
/// fn query() -> io::Result<()> {
///     Err(io::ErrorKind::ConnectionRefused.into())
/// }
///
/// Breaker::named("db").configure(BreakerConfig::new().failures(2));
/// assert_eq!(query().unwrap_err().kind(), io::ErrorKind::ConnectionRefused);
/// assert_eq!(Breaker::named("db").state(), BreakerState::Open);
/// assert_eq!(query().unwrap_err().to_string(), "circuit breaker `db` is open");
/// ```
#[derive(Clone)]
pub struct Breaker(pub(super) Arc<Shared>);

// Aligned so that no unrelated value that other threads write shares the summary's cache line.
#[repr(align(128))]
pub(super) struct Shared {
    name: Arc<str>,
    is_named: bool,
    /// What healthy calls read instead of the state. Written only under the lock; relaxed loads
    /// are enough.
    summary: AtomicU64,
    /// Successes after a flaky spell that the state has not been told of, so that those take no
    /// lock either.
    pub(super) successes: AtomicU64,
    state: Mutex<Circuits>,
}

impl Breaker {
    /// A breaker outside the registry, for `breaker = expr`. The name only labels its events and
    /// errors.
    ///
    /// ```
    /// # use retry_runtime::{Breaker, BreakerConfig};
    /// let _private = Breaker::new("replica", BreakerConfig::new());
    /// assert!(Breaker::all().is_empty());
    /// ```
    #[must_use]
    pub fn new(name: &str, config: BreakerConfig) -> Self {
        Self::create(name, config, false)
    }

    pub(crate) fn create(name: &str, config: BreakerConfig, is_named: bool) -> Self {
        let state = Circuits::new(config);
        let (summary, successes) = (AtomicU64::new(state.summary()), AtomicU64::new(0));
        Self(Arc::new(Shared {
            name: name.into(),
            is_named,
            summary,
            successes,
            state: Mutex::new(state),
        }))
    }

    /// Replaces the settings, at any time. The state stays; a new window starts its counts afresh.
    pub fn configure(&self, config: BreakerConfig) -> &Self {
        self.update(|state, now| state.configure(config, now));
        self
    }

    /// The name in errors, events, statistics and metrics.
    ///
    /// ```
    /// # use retry_runtime::{Breaker, BreakerConfig};
    /// assert_eq!(Breaker::new("replica", BreakerConfig::new()).name(), "replica");
    /// ```
    #[must_use]
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The state that a call without a `key` would meet now. Reading it changes nothing.
    ///
    /// ```
    /// # use retry_runtime::{Breaker, BreakerState};
    /// assert_eq!(Breaker::named("db").state(), BreakerState::Closed);
    /// ```
    #[must_use]
    pub fn state(&self) -> BreakerState {
        self.state_for(None)
    }

    /// The state that a call with this `key` would meet now. Keys are equal if they hash alike, as
    /// `String` and `str` do, and `u32` and `u64` do not.
    ///
    /// ```
    /// # use retry_runtime::{Breaker, BreakerState, retry};
    /// #[retry(max = 9, base = "0s", breaker = "hosts", key = host)]
    /// fn ping(host: &str) -> Option<()> {
    ///     (host == "up.example").then_some(())
    /// }
    ///
    /// ping("down.example");
    /// assert_eq!(Breaker::named("hosts").state_of("down.example"), BreakerState::Open);
    /// assert_eq!(Breaker::named("hosts").state_of("up.example"), BreakerState::Closed);
    /// ```
    #[must_use]
    pub fn state_of(&self, key: impl Hash) -> BreakerState {
        self.state_for(Some(Key::of(&key)))
    }

    /// Refuses every attempt, for every key, until [`reset`](Self::reset).
    ///
    /// ```
    /// # use retry_runtime::{Breaker, BreakerState};
    /// Breaker::named("db").force_open();
    /// assert_eq!(Breaker::named("db").state(), BreakerState::Open);
    /// ```
    pub fn force_open(&self) {
        self.force(Some(Force::Open));
    }

    /// Admits every attempt, for every key, until [`reset`](Self::reset).
    ///
    /// ```
    /// # use retry_runtime::{Breaker, BreakerState, retry};
    /// #[retry(max = 99, base = "0s", breaker = "db")]
    /// fn query() -> Option<()> {
    ///     None
    /// }
    ///
    /// Breaker::named("db").force_closed();
    /// query();
    /// assert_eq!(Breaker::named("db").state(), BreakerState::Closed);
    /// ```
    pub fn force_closed(&self) {
        self.force(Some(Force::Closed));
    }

    /// Lifts any force, closes it, and forgets its failures and its keys.
    ///
    /// ```
    /// # use retry_runtime::{Breaker, BreakerState};
    /// let breaker = Breaker::named("db");
    /// breaker.force_open();
    /// breaker.reset();
    /// assert_eq!(breaker.state(), BreakerState::Closed);
    /// ```
    pub fn reset(&self) {
        self.force(None);
    }

    fn force(&self, force: Option<Force>) {
        self.update(|state, now| {
            state.forced_by_code = force;
            state.force(force, now);
        });
    }

    /// Takes what a settings file says. Where it says nothing, what the program itself has forced
    /// stands.
    #[cfg(feature = "serde")]
    pub(crate) fn force_from_file(&self, force: Option<Force>) {
        self.update(|state, now| state.ensure(force.or(state.forced_by_code), now));
    }

    /// The summary, if it has this flag. It only speaks for calls without a key.
    #[inline(always)]
    pub(super) fn summary_with(&self, flag: u64, key: Option<Key>) -> Option<u64> {
        Some(self.0.summary.load(Relaxed)).filter(|summary| summary & flag != 0 && key.is_none())
    }

    pub(super) fn state_for(&self, key: Option<Key>) -> BreakerState {
        if self.summary_with(ADMITS, key).is_some() {
            return BreakerState::Closed;
        }
        lock(&self.0.state).state(key, clock::now())
    }

    /// The one way to change the state. A transition is announced once the lock is released.
    pub(super) fn update<R>(&self, change: impl FnOnce(&mut Circuits, Moment) -> R) -> R {
        self.update_and_log_if(true, change)
    }

    pub(super) fn update_and_log_if<R>(
        &self,
        is_logged: bool,
        change: impl FnOnce(&mut Circuits, Moment) -> R,
    ) -> R {
        let mut state = lock(&self.0.state);
        // Read under the lock, or another thread's opening could seem to lie in the future.
        let now = clock::now();
        if self.0.successes.load(Relaxed) > 0 {
            state.add_successes(self.0.successes.swap(0, Relaxed));
        }
        let result = change(&mut state, now);
        let changes = state.settle(now);
        self.0.summary.store(state.summary(), Relaxed);
        drop(state);
        if let Some(max_keys) = changes.overflow {
            EventRef::Warning(Warning::TooManyBreakerKeys {
                breaker: self.name(),
                max_keys,
            })
            .publish_and_log_if(is_logged);
        }
        if let Some((from, to, sequence)) = changes.transition {
            EventRef::Breaker {
                breaker: self,
                from,
                to,
                sequence,
            }
            .publish_and_log_if(is_logged);
        }
        result
    }
}

impl BreakerView for Breaker {
    fn name(&self) -> &Arc<str> {
        &self.0.name
    }

    fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    fn state(&self) -> BreakerState {
        self.state_for(None)
    }

    fn stats(&self) -> BreakerStats {
        lock(&self.0.state).stats(&self.0.name, clock::now())
    }
}

/// Its share of the gauges goes with it.
impl Drop for Shared {
    fn drop(&mut self) {
        EventRef::BreakerDropped {
            name: &self.name,
            id: std::ptr::from_ref(self).addr(),
            is_named: self.is_named,
        }
        .publish();
    }
}

impl fmt::Debug for Breaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Breaker")
            .field("name", &self.name())
            .field("state", &self.state())
            .finish()
    }
}
