mod config;
mod history;
mod lane;
mod ledger;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub use config::BudgetConfig;
use ledger::Ledger;

use crate::observe::News;
use crate::observe::guards::BudgetStats;

/// A limit on retries as a share of calls, shared by every function that names it. Cheap to clone.
///
/// A retry is granted while the rolling window holds fewer than `min_calls` calls, or fewer retries than
/// `ratio × calls`. For a call that has outlasted the window, the window reaches back to that call's start. First
/// attempts are never refused.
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
pub struct Budget(Arc<Shared>);

struct Shared {
    name: Arc<str>,
    ledger: Ledger,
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
        Self(Arc::new(Shared { name: name.into(), ledger: Ledger::new(config) }))
    }

    /// Replaces the settings, at any time. A new window starts its counts afresh.
    pub fn configure(&self, config: BudgetConfig) -> &Self {
        self.0.ledger.configure(config);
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
        let (granted, refused) = self.0.ledger.granted_and_refused();
        BudgetStats { name: self.name().to_owned(), granted, refused }
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Budget").field("name", &self.name()).finish_non_exhaustive()
    }
}

/// A budget as one call meets it. A named one is borrowed, so that a success writes no shared count.
pub(crate) struct Account {
    budget: Cow<'static, Budget>,
    /// Says when the call was counted.
    receipt: AtomicU64,
}

impl Account {
    #[inline(always)]
    pub(crate) fn new(budget: Cow<'static, Budget>) -> Self {
        Self { budget, receipt: AtomicU64::new(0) }
    }

    #[inline(always)]
    pub(crate) fn deposit(&self) {
        self.receipt.store(self.budget.0.ledger.deposit(), Relaxed);
    }

    pub(crate) fn withdraw(&self) -> bool {
        let receipt = self.budget.0.ledger.confirm(self.receipt.load(Relaxed));
        self.receipt.store(receipt, Relaxed);
        let granted = self.budget.0.ledger.withdraw(receipt);
        News::Budget { name: &self.budget.0.name, granted }.publish();
        granted
    }
}
