use std::time::Duration;

use crate::engine::policy::{MILLION, millionths};
use crate::engine::window;

const DEFAULT_RATIO: u32 = MILLION / 5;
/// So retries go on wherever one in three succeeds. In an outage no call is saved, so this adds
/// nothing then.
const RETRIES_FOR_SAVED_CALL: u32 = 3;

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
    /// `None` unless it is explicitly set.
    ratio_millionths: Option<u32>,
    pub(super) window: Duration,
    pub(super) min_calls: u32,
}

impl BudgetConfig {
    /// One retry for every five calls in the last 10 s, once there are 20 calls, and three more for
    /// every call that a retry has saved.
    ///
    /// ```
    /// # use retry_runtime::BudgetConfig;
    /// assert_eq!(BudgetConfig::new(), BudgetConfig::new().min_calls(20));
    /// ```
    pub const fn new() -> Self {
        Self {
            ratio_millionths: None,
            window: Duration::from_secs(10),
            min_calls: 20,
        }
    }

    /// Sets the retries allowed per call, from 0 to 100, rounded to millionths. That is then the
    /// whole allowance, and saved calls earn nothing. NaN means the default.
    ///
    /// ```
    /// # use retry_runtime::BudgetConfig;
    /// assert_eq!(BudgetConfig::new().ratio(-1.0), BudgetConfig::new().ratio(0.0));
    /// ```
    pub const fn ratio(mut self, ratio: f64) -> Self {
        self.ratio_millionths = if ratio.is_nan() {
            None
        } else {
            Some(millionths(ratio, 100 * MILLION))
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

    pub(super) fn ratio_millionths(&self) -> u32 {
        self.ratio_millionths.unwrap_or(DEFAULT_RATIO)
    }

    pub(super) fn retries_for_saved_call(&self) -> u32 {
        match self.ratio_millionths {
            Some(_) => 0,
            None => RETRIES_FOR_SAVED_CALL,
        }
    }
}

impl Default for BudgetConfig {
    fn default() -> Self {
        Self::new()
    }
}
