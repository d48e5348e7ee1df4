//! What the log and the observers see of a guard.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// Logs and gauges ask only if they need to, since an answer may take the breaker's lock.
pub(crate) trait BreakerView {
    fn name(&self) -> &Arc<str>;
    /// Tells it from its namesakes.
    fn id(&self) -> usize;
    /// For the key of the call, if it has one.
    fn state(&self) -> BreakerState;
    fn stats(&self) -> BreakerStats;
}

/// Whether a [`Breaker`](crate::Breaker) lets attempts through. It displays as in logs and metrics.
///
/// ```
/// assert_eq!(retry_runtime::BreakerState::HalfOpen.to_string(), "half_open");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize),
    serde(rename_all = "snake_case")
)]
pub enum BreakerState {
    /// Every attempt runs.
    Closed,
    /// Every attempt is refused.
    Open,
    /// A few probes run, to find out whether the service is back.
    HalfOpen,
}

impl BreakerState {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Closed => "closed",
            Self::Open => "open",
            Self::HalfOpen => "half_open",
        }
    }
}

impl fmt::Display for BreakerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The figures of one breaker since it was created, all its keys together.
///
/// ```
/// # use retry_runtime::{Breaker, BreakerState, stats};
/// Breaker::named("db").force_open();
/// assert_eq!(stats::snapshot().breakers[0].state, BreakerState::Open);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct BreakerStats {
    /// The breaker.
    pub name: String,
    /// The state for calls without a key.
    pub state: BreakerState,
    /// How many keys are open or half-open.
    pub open_keys: u64,
    /// How often it opened, failed probes included.
    pub openings: u64,
    /// How long it, or any of its keys, has been open or half-open in all.
    #[cfg_attr(feature = "serde", serde(serialize_with = "super::seconds::of"))]
    pub time_open: Duration,
    /// Failed attempts since the last that succeeded.
    pub failures_in_a_row: u64,
}

/// The figures of one budget since it was created.
///
/// ```
/// # use retry_runtime::{retry, stats};
/// #[retry(base = "1ms", budget = "db")]
/// fn find() -> Option<u8> {
///     None
/// }
///
/// find();
/// assert_eq!(stats::snapshot().budgets[0].granted, 3);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct BudgetStats {
    /// The budget.
    pub name: String,
    /// Retries that it granted.
    pub granted: u64,
    /// Retries that it refused.
    pub refused: u64,
}

/// The figures of one limiter since it was created, all its keys together.
///
/// ```
/// # use retry_runtime::{Limiter, stats};
/// Limiter::named("api").pause(std::time::Duration::from_secs(1));
/// assert_eq!(stats::snapshot().limiters[0].pauses, 1);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LimiterStats {
    /// The limiter.
    pub name: String,
    /// The present limit for calls without a key; `None` if only a rate is set.
    pub concurrency: Option<u64>,
    /// Permits that are out.
    pub in_flight: u64,
    /// Calls in the queue.
    pub waiting: u64,
    /// The total time that the attempts which it admitted had spent in the queue.
    #[cfg_attr(feature = "serde", serde(serialize_with = "super::seconds::of"))]
    pub waited: Duration,
    /// Calls that it refused.
    pub refused: u64,
    /// How often it was paused.
    pub pauses: u64,
}

/// The concurrency, the permits in flight, the waiters, the keys, and those whose limit was
/// lowered.
pub(crate) type LimiterGauges = [i128; 5];

/// What is too frequent to be an [`Event`](super::event::Event), and only goes to the metrics.
pub(crate) struct QueueChange {
    /// As changes, which add up rightly in any order and over limiters of one name.
    pub(crate) gauges: LimiterGauges,
    pub(crate) waited: Option<Duration>,
    pub(crate) refused: bool,
}
