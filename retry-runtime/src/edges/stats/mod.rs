//! Counts what every function and guard has been through.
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

// What reads and prints the figures is `#[inline]`, so that only a program that does so compiles it.

mod counters;
mod snapshot;
mod table;

use std::sync::{Arc, LazyLock};

use counters::Counters;
pub use snapshot::{FailedAttempt, FunctionStats, Snapshot};

use crate::events::Event;
use crate::events::guards::WatchedBreaker;
pub use crate::events::guards::{BreakerStats, BudgetStats, LimiterStats};
use crate::events::sinks::{self, Function};
use crate::guards::breaker::Breaker;
use crate::guards::budget::Budget;
use crate::guards::limiter::Limiter;
use crate::registry::Named;

static FUNCTIONS: LazyLock<Named<Arc<Counters>>> = LazyLock::new(Named::default);

/// Starts counting calls, in the whole process.
///
/// A function's first call allocates its counters. After that, a first-try success takes no lock and allocates nothing.
///
/// ```
/// retry_runtime::stats::enable();
/// ```
pub fn enable() {
    sinks::STATISTICS.register(record, |function, outcome| _ = counters(function).map(|all| all.record_hedge(outcome)));
}

/// The figures so far. Calls go on meanwhile, so two figures may differ by the calls that are just ending.
///
/// ```
/// # use retry_runtime::{Breaker, stats};
/// Breaker::named("db").force_open();
/// assert_eq!(stats::snapshot().breakers[0].openings, 1);
/// ```
#[must_use]
#[inline]
pub fn snapshot() -> Snapshot {
    Snapshot {
        functions: FUNCTIONS.all().iter().map(|counters| counters.read()).collect(),
        breakers: Breaker::all().iter().map(Breaker::stats).collect(),
        budgets: Budget::all().iter().map(Budget::stats).collect(),
        limiters: Limiter::all().iter().map(Limiter::stats).collect(),
    }
}

fn record(event: &Event, function: Option<&'static Function>, _: Option<&dyn WatchedBreaker>) {
    function.and_then(counters).inspect(|counters| counters.record(event));
}

fn counters(function: &'static Function) -> Option<&'static Counters> {
    let create = || Arc::new(Counters::new(function.name()));
    function.counters.get_or_init(|| FUNCTIONS.get_or_create(function.name(), create)).downcast_ref()
}
