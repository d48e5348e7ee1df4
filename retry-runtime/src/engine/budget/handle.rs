//! A budget as its owner sees it.

use std::fmt;
use std::sync::Arc;

use super::balance::Balance;
use super::config::BudgetConfig;
use crate::engine::events::guards::BudgetStats;

/// A limit on retries as a share of calls, shared by every function that names it. Cheap to clone.
///
/// A retry is granted while the rolling window holds fewer than `min_calls` calls, or fewer retries
/// than `ratio × calls`. For a call that has outlasted the window, the window reaches back to that
/// call's start. First attempts are never refused.
///
/// ```
/// use retry_runtime::{Budget, BudgetConfig, retry};
///
/// #[retry(base = "1ms", budget = "search")]
/// fn search(runs: &mut u32) -> Option<String> {
///     *runs += 1;
///     None
/// }
///
/// Budget::named("search").configure(BudgetConfig::new().ratio(0.5).min_calls(0));
/// let mut runs = 0;
/// for _ in 0..10 {
///     search(&mut runs);
/// }
/// assert_eq!(runs, 15);
/// ```
#[derive(Clone)]
pub struct Budget(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) name: Arc<str>,
    pub(super) balance: Balance,
}

impl Budget {
    /// A budget outside the registry, for `budget = expr`. The name only labels its events.
    ///
    /// ```
    /// # use retry_runtime::{Budget, BudgetConfig};
    /// let _private = Budget::new("tenant", BudgetConfig::new());
    /// assert!(Budget::all().is_empty());
    /// ```
    #[must_use]
    pub fn new(name: &str, config: BudgetConfig) -> Self {
        Self(Arc::new(Shared {
            name: name.into(),
            balance: Balance::new(config),
        }))
    }

    /// Replaces the settings, at any time. A new window starts its counts afresh.
    pub fn configure(&self, config: BudgetConfig) -> &Self {
        self.0.balance.configure(config);
        self
    }

    /// The name in events, statistics and metrics.
    ///
    /// ```
    /// # use retry_runtime::{Budget, BudgetConfig};
    /// assert_eq!(Budget::new("tenant", BudgetConfig::new()).name(), "tenant");
    /// ```
    #[must_use]
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn stats(&self) -> BudgetStats {
        let (granted, refused) = self.0.balance.granted_and_refused();
        BudgetStats {
            name: self.name().to_owned(),
            granted,
            refused,
        }
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Budget")
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}
