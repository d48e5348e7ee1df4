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

use crate::engine::breaker::Breaker;
use crate::engine::budget::Budget;
use crate::engine::events::guards::BreakerView;
pub use crate::engine::events::guards::{BreakerStats, BudgetStats, LimiterStats};
use crate::extensions::limiter::Limiter;
pub use crate::extensions::statistics::snapshot::{FailedAttempt, FunctionStats, Snapshot};
use crate::extensions::statistics::{self, functions};

/// Starts counting calls, in the whole process.
///
/// A function's first call allocates its counters. After that, a first-try success takes no lock
/// and allocates nothing.
///
/// ```
/// retry_runtime::stats::enable();
/// ```
pub fn enable() {
    statistics::enable();
}

/// The figures so far. Calls go on meanwhile, so two figures may differ by the calls that are just
/// ending.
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
        functions: functions(),
        breakers: Breaker::all().iter().map(Breaker::stats).collect(),
        budgets: Budget::all().iter().map(Budget::stats).collect(),
        limiters: Limiter::all().iter().map(Limiter::stats).collect(),
    }
}
