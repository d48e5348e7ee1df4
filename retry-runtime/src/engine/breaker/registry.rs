//! The breakers that have a name.

use super::config::BreakerConfig;
use super::handle::Breaker;
use crate::engine::sync::ByName;
use crate::engine::time::simulation::with_table;

static BREAKERS: ByName<Breaker> = ByName::new();

impl Breaker {
    /// The breaker that `breaker = "name"` uses. It is created with the default settings on first
    /// use, and never removed: for an open-ended set of names, use one breaker and `key`.
    ///
    /// ```
    /// assert_eq!(retry_runtime::Breaker::named("db").name(), "db");
    /// ```
    #[must_use]
    pub fn named(name: &str) -> Self {
        with_table(&BREAKERS, |table| {
            table.get_or_create(name, || Self::create(name, BreakerConfig::new(), true))
        })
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
        with_table(&BREAKERS, |table| table.all())
    }
}
