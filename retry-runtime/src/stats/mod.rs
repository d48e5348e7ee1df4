//! Counts what every function, breaker and budget has been through.
//!
//! ```
//! use retry_runtime::{retry, stats};
//!
//! #[retry(name = "load", base = "1ms", attempt = attempt)]
//! fn load() -> Result<(), &'static str> {
//!     if attempt.number() < 3 { Err("busy") } else { Ok(()) }
//! }
//!
//! stats::enable();
//! load().unwrap();
//! let snapshot = stats::snapshot();
//! println!("{snapshot}");
//! assert_eq!(snapshot.function("load").unwrap().attempts, 3);
//! ```

mod counters;
mod snapshot;
mod table;

use std::sync::Arc;

pub(crate) use counters::Counters;
pub use snapshot::{BreakerStats, BudgetStats, FailedAttempt, FunctionStats, Snapshot};

use crate::__private::Site;
use crate::events::Event;
use crate::world::Named;
use crate::world::switches::Switch;
use crate::{Breaker, Budget};

static FUNCTIONS: Named<Arc<Counters>> = Named::new();

/// Starts counting calls, in the whole process.
///
/// A function's first call allocates its counters. After that, a first-try success takes no lock and allocates nothing.
///
/// ```
/// retry_runtime::stats::enable();
/// ```
pub fn enable() {
    Switch::Stats.set(true);
}

/// The figures so far. Calls go on meanwhile, so two figures may differ by the calls that are just ending.
///
/// ```
/// # use retry_runtime::{Breaker, stats};
/// Breaker::named("db").force_open();
/// assert_eq!(stats::snapshot().breakers[0].openings, 1);
/// ```
#[must_use]
pub fn snapshot() -> Snapshot {
    Snapshot {
        functions: FUNCTIONS.all().iter().map(|counters| counters.read()).collect(),
        breakers: Breaker::all().iter().map(Breaker::stats).collect(),
        budgets: Budget::all().iter().map(Budget::stats).collect(),
    }
}

pub(crate) fn record(site: &Site, event: &Event) {
    let find = || FUNCTIONS.get_or_create(site.name, || Arc::new(Counters::new(site.name)));
    site.counters.get_or_init(find).record(event);
}
