//! The budgets that have a name.

use super::config::BudgetConfig;
use super::handle::Budget;
use crate::engine::sync::ByName;
use crate::engine::time::simulation::with_table;

static BUDGETS: ByName<Budget> = ByName::new();

impl Budget {
    /// The budget that `budget = "name"` uses. It is created with the default settings on first
    /// use, and never removed.
    ///
    /// ```
    /// assert_eq!(retry_runtime::Budget::named("db").name(), "db");
    /// ```
    #[must_use]
    pub fn named(name: &str) -> Self {
        with_table(&BUDGETS, |table| {
            table.get_or_create(name, || Self::new(name, BudgetConfig::new()))
        })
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
        with_table(&BUDGETS, |table| table.all())
    }
}
