use std::time::Duration;

use crate::engine::policy::{MILLION, millionths};
use crate::engine::window;

const DEFAULT_RATIO: u32 = MILLION / 5;

/// How many retries a [`Budget`](crate::Budget) grants. A value out of range is clamped, never
/// refused.
///
/// ```
/// use std::time::Duration;
/// use retry_runtime::{Budget, BudgetConfig};
///
/// Budget::named("db").configure(BudgetConfig::new().ratio(0.1).window(Duration::from_secs(60)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct BudgetConfig {
    pub(super) ratio_millionths: u32,
    pub(super) window: Duration,
    pub(super) min_calls: u32,
}

impl BudgetConfig {
    /// One retry for every five calls in the last 10 s, once there are 20 calls.
    ///
    /// ```
    /// # use retry_runtime::BudgetConfig;
    /// assert_eq!(BudgetConfig::new(), BudgetConfig::new().ratio(0.2).min_calls(20));
    /// ```
    pub const fn new() -> Self {
        Self {
            ratio_millionths: DEFAULT_RATIO,
            window: Duration::from_secs(10),
            min_calls: 20,
        }
    }

    /// Sets the retries allowed per call, from 0 to 100, rounded to millionths. NaN means the
    /// default, 0.2.
    ///
    /// ```
    /// # use retry_runtime::BudgetConfig;
    /// assert_eq!(BudgetConfig::new().ratio(-1.0), BudgetConfig::new().ratio(0.0));
    /// ```
    pub const fn ratio(mut self, ratio: f64) -> Self {
        self.ratio_millionths = if ratio.is_nan() {
            DEFAULT_RATIO
        } else {
            millionths(ratio, 100 * MILLION)
        };
        self
    }

    /// Sets how long calls and retries count, from 1 ms to 30 days.
    ///
    /// ```
    /// # use {retry_runtime::BudgetConfig, std::time::Duration};
    /// assert_eq!(BudgetConfig::new().window(Duration::from_secs(10)), BudgetConfig::new());
    /// ```
    pub const fn window(mut self, window: Duration) -> Self {
        self.window = window::clamp(window);
        self
    }

    /// Sets the number of calls in the window from which the ratio applies. Below it, every retry
    /// is granted.
    pub const fn min_calls(mut self, min_calls: u32) -> Self {
        self.min_calls = min_calls;
        self
    }
}

impl Default for BudgetConfig {
    fn default() -> Self {
        Self::new()
    }
}
