//! The limiters that have a name.

use super::config::LimiterConfig;
use super::handle::Limiter;
use crate::engine::sync::ByName;
use crate::engine::time::simulation::with_table;

static LIMITERS: ByName<Limiter> = ByName::new();

impl Limiter {
    /// The limiter that `limiter = "name"` uses. It is created with the default settings on first
    /// use, and never removed: for an open-ended set of names, use one limiter and
    /// `limiter_key`.
    ///
    /// ```
    /// assert_eq!(retry_runtime::Limiter::named("api").name(), "api");
    /// ```
    #[must_use]
    pub fn named(name: &str) -> Self {
        with_table(&LIMITERS, |table| {
            table.get_or_create(name, || Self::new(name, LimiterConfig::new()))
        })
    }

    /// The limiters in the registry, in order of name.
    ///
    /// ```
    /// # use retry_runtime::Limiter;
    /// let backlog: usize = Limiter::all().iter().map(Limiter::waiting).sum();
    /// assert_eq!(backlog, 0);
    /// ```
    #[must_use]
    pub fn all() -> Vec<Self> {
        with_table(&LIMITERS, |table| table.all())
    }
}
