use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use crate::engine::events::ErrorInfo;
use crate::engine::events::guards::{BreakerStats, BudgetStats, LimiterStats};
#[cfg(feature = "serde")]
use crate::engine::events::seconds;
use crate::engine::policy::Reason;

/// The statistics at one moment, each list in order of name.
///
/// It displays as tables. With the `serde` feature it serializes, durations as seconds and times as
/// seconds since 1970.
///
/// ```
/// let snapshot = retry_runtime::stats::snapshot();
/// assert_eq!(snapshot.to_string(), "nothing recorded\n");
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Snapshot {
    /// The functions that have been called since [`enable`](crate::stats::enable).
    pub functions: Vec<FunctionStats>,
    /// The breakers in the registry.
    pub breakers: Vec<BreakerStats>,
    /// The budgets in the registry.
    pub budgets: Vec<BudgetStats>,
    /// The limiters in the registry.
    pub limiters: Vec<LimiterStats>,
}

impl Snapshot {
    /// The figures of the function with this name.
    ///
    /// ```
    /// assert!(retry_runtime::stats::snapshot().function("app::never_called").is_none());
    /// ```
    #[must_use]
    pub fn function(&self, name: &str) -> Option<&FunctionStats> {
        self.functions.iter().find(|function| function.name == name)
    }
}

/// The figures of one function. A call is counted when it ends.
///
/// ```
/// # use retry_runtime::{events::Reason, retry, stats};
/// #[retry(base = "1ms")]
/// fn find() -> Option<u8> {
///     None
/// }
///
/// stats::enable();
/// find();
/// assert_eq!(stats::snapshot().functions[0].failures[&Reason::Exhausted], 1);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct FunctionStats {
    /// The function.
    pub name: &'static str,
    /// Successes and failures together.
    pub calls: u64,
    /// The attempts that those calls made.
    pub attempts: u64,
    /// Calls that succeeded, at once or not.
    pub successes: u64,
    /// The other calls, by reason.
    pub failures: BTreeMap<Reason, u64>,
    /// Calls that made more than one attempt.
    pub retried: u64,
    /// Retried calls that succeeded.
    pub recovered: u64,
    /// `retried / calls`.
    pub retried_share: Option<f64>,
    /// `recovered / retried`.
    pub recovered_share: Option<f64>,
    /// Hedges whose result was the call's. A hedge that starts is also counted as a retry.
    pub hedges_won: u64,
    /// The other hedges that started.
    pub hedges_lost: u64,
    /// Hedges that were due, and not allowed to start.
    pub hedges_skipped: u64,
    /// The total of all waits.
    #[cfg_attr(feature = "serde", serde(serialize_with = "seconds::of"))]
    pub waited: Duration,
    /// The mean duration of the calls that made one attempt.
    #[cfg_attr(feature = "serde", serde(serialize_with = "seconds::of"))]
    pub mean_latency_without_retries: Option<Duration>,
    /// The mean duration of the retried calls, waits included.
    #[cfg_attr(feature = "serde", serde(serialize_with = "seconds::of"))]
    pub mean_latency_with_retries: Option<Duration>,
    /// The last five attempts that ended in an error, oldest first.
    pub recent_failures: Vec<FailedAttempt>,
}

/// An attempt that ended in an error.
///
/// ```
/// # use retry_runtime::{retry, stats};
/// #[retry(max = 0)]
/// fn save() -> Result<(), &'static str> {
///     Err("disk full")
/// }
///
/// stats::enable();
/// save().unwrap_err();
/// assert_eq!(stats::snapshot().functions[0].recent_failures[0].error.text, "disk full");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct FailedAttempt {
    /// When it ended, by the wall clock.
    #[cfg_attr(feature = "serde", serde(serialize_with = "seconds::since_1970"))]
    pub time: SystemTime,
    /// Its number, from 1.
    pub attempt: u32,
    /// The wait that followed, or `None` if the call ended there.
    #[cfg_attr(feature = "serde", serde(serialize_with = "seconds::of"))]
    pub wait: Option<Duration>,
    /// Its error.
    pub error: ErrorInfo,
}
