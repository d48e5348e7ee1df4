mod board;
mod circuit;
mod config;
mod gate;
mod keys;
#[cfg(test)]
mod loom_models;

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

pub(crate) use board::Pass;
use board::{Board, Change};
pub use config::BreakerConfig;
pub(crate) use gate::Gate;
pub(crate) use keys::Key;

use crate::events;
use crate::stats::BreakerStats;
use crate::world::{Registry, clock};

/// Whether a [`Breaker`] lets attempts through. It displays as in logs and metrics.
///
/// ```
/// assert_eq!(retry_runtime::BreakerState::HalfOpen.to_string(), "half_open");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
pub enum BreakerState {
    /// Every attempt runs.
    Closed,
    /// Every attempt is refused.
    Open,
    /// A few probes run, to find out whether the service is back.
    HalfOpen,
}

impl BreakerState {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Closed => "closed",
            Self::Open => "open",
            Self::HalfOpen => "half_open",
        }
    }
}

impl fmt::Display for BreakerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A circuit breaker: while a service is down it refuses attempts, and it probes for the service's return.
/// Cheap to clone.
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
pub struct Breaker(Arc<Shared>);

struct Shared {
    name: Arc<str>,
    board: Board,
}

impl Breaker {
    /// The breaker that `breaker = "name"` uses. It is created with the default settings on first use, and never
    /// removed: for an open-ended set of names, use one breaker and `key`.
    ///
    /// ```
    /// assert_eq!(retry_runtime::Breaker::named("db").name(), "db");
    /// ```
    #[must_use]
    pub fn named(name: &str) -> Self {
        Registry::with(|registry| registry.breakers.get_or_create(name, || Self::new(name, BreakerConfig::new())))
    }

    /// A breaker outside the registry, for `breaker = expr`. The name only labels its events and errors.
    ///
    /// ```
    /// # use retry_runtime::{Breaker, BreakerConfig};
    /// let _private = Breaker::new("replica", BreakerConfig::new());
    /// assert!(Breaker::all().is_empty());
    /// ```
    #[must_use]
    pub fn new(name: &str, config: BreakerConfig) -> Self {
        Self(Arc::new(Shared { name: name.into(), board: Board::new(config) }))
    }

    /// The breakers in the registry, in order of name.
    ///
    /// ```
    /// # use retry_runtime::{Breaker, BreakerState};
    /// Breaker::named("db").force_open();
    /// let healthy = Breaker::all().iter().all(|breaker| breaker.state() == BreakerState::Closed);
    /// assert!(!healthy);
    /// ```
    #[must_use]
    pub fn all() -> Vec<Self> {
        Registry::with(|registry| registry.breakers.all())
    }

    /// Replaces the settings, at any time. The state stays; a new window starts its counts afresh.
    ///
    /// ```
    /// # use retry_runtime::{Breaker, BreakerConfig};
    /// Breaker::named("db").configure(BreakerConfig::new().failures(10));
    /// ```
    pub fn configure(&self, config: BreakerConfig) -> &Self {
        self.0.board.configure(config);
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
        self.0.board.state(None, clock::now())
    }

    /// The state that a call with this `key` would meet now. Keys are equal if they hash alike, as `String` and `str`
    /// do, and `u32` and `u64` do not.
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
        self.0.board.state(Some(Key::of(&key)), clock::now())
    }

    /// Refuses every attempt, for every key, until [`reset`](Self::reset).
    ///
    /// ```
    /// # use retry_runtime::{Breaker, BreakerState};
    /// Breaker::named("db").force_open();
    /// assert_eq!(Breaker::named("db").state(), BreakerState::Open);
    /// ```
    pub fn force_open(&self) {
        self.announce(self.0.board.force(true, clock::now()));
    }

    /// Closes it, and forgets its failures and its keys.
    ///
    /// ```
    /// # use retry_runtime::{Breaker, BreakerState};
    /// let breaker = Breaker::named("db");
    /// breaker.force_open();
    /// breaker.reset();
    /// assert_eq!(breaker.state(), BreakerState::Closed);
    /// ```
    pub fn reset(&self) {
        self.announce(self.0.board.force(false, clock::now()));
    }

    /// Admits an attempt without a key, if that takes no lock.
    #[inline]
    pub(crate) fn pass(&self) -> Option<Pass> {
        self.0.board.admit_without_lock()
    }

    /// Whether a success without a key would change nothing.
    #[inline]
    pub(crate) fn ignores_success(&self) -> bool {
        self.0.board.ignores_success()
    }

    pub(crate) fn shared_name(&self) -> Arc<str> {
        self.0.name.clone()
    }

    pub(crate) fn stats(&self) -> BreakerStats {
        self.0.board.stats(self.name(), clock::now())
    }

    fn announce(&self, change: Change) {
        if let Some((from, to)) = change {
            events::publish::breaker(self, from, to);
        }
    }
}

impl fmt::Debug for Breaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Breaker").field("name", &self.name()).field("state", &self.state()).finish()
    }
}
