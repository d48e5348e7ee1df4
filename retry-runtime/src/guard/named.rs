//! Guards by name.

use crate::guard::breaker::{Breaker, BreakerConfig};
use crate::guard::budget::{Budget, BudgetConfig};
use crate::guard::limiter::{Limiter, LimiterConfig};
use crate::sync::ByName;
use crate::time::per_sandbox;

static BREAKERS: ByName<Breaker> = ByName::new();
static BUDGETS: ByName<Budget> = ByName::new();
static LIMITERS: ByName<Limiter> = ByName::new();

impl Breaker {
    /// The breaker that `breaker = "name"` uses. It is created with the default settings on first use, and never
    /// removed: for an open-ended set of names, use one breaker and `key`.
    ///
    /// ```
    /// assert_eq!(retry_runtime::Breaker::named("db").name(), "db");
    /// ```
    #[must_use]
    pub fn named(name: &str) -> Self {
        per_sandbox(&BREAKERS, |table| table.get_or_create(name, || Self::create(name, BreakerConfig::new(), true)))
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
        per_sandbox(&BREAKERS, |table| table.all())
    }
}

impl Budget {
    /// The budget that `budget = "name"` uses. It is created with the default settings on first use, and never removed.
    ///
    /// ```
    /// assert_eq!(retry_runtime::Budget::named("db").name(), "db");
    /// ```
    #[must_use]
    pub fn named(name: &str) -> Self {
        per_sandbox(&BUDGETS, |table| table.get_or_create(name, || Self::new(name, BudgetConfig::new())))
    }

    /// The budgets in the registry, in order of name.
    ///
    /// ```
    /// # use retry_runtime::Budget;
    /// let _ = Budget::named("db");
    /// assert_eq!(Budget::all()[0].name(), "db");
    /// ```
    #[must_use]
    pub fn all() -> Vec<Self> {
        per_sandbox(&BUDGETS, |table| table.all())
    }
}

impl Limiter {
    /// The limiter that `limiter = "name"` uses. It is created with the default settings on first use, and never
    /// removed: for an open-ended set of names, use one limiter and `limiter_key`.
    ///
    /// ```
    /// assert_eq!(retry_runtime::Limiter::named("api").name(), "api");
    /// ```
    #[must_use]
    pub fn named(name: &str) -> Self {
        per_sandbox(&LIMITERS, |table| table.get_or_create(name, || Self::new(name, LimiterConfig::new())))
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
        per_sandbox(&LIMITERS, |table| table.all())
    }
}
