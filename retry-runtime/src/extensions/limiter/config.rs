use std::time::Duration;

use super::rate::{Rate, Rates};
use crate::engine::policy::LONGEST;

/// The settings of a [`Limiter`](crate::Limiter). A value that is out of range is clamped.
///
/// With none, the limiter finds a concurrency between 1 and 10,000 by itself.
///
/// ```
/// use std::time::Duration;
/// use retry_runtime::{Limiter, LimiterConfig};
///
/// Limiter::named("api").configure(LimiterConfig::new().rate(500, Duration::from_secs(60)).concurrency(8));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct LimiterConfig {
    pub(super) concurrency: Option<(usize, usize)>,
    pub(super) rates: Rates,
    pub(super) burst: u32,
    pub(super) cost_rates: Rates,
    pub(super) queue_timeout: Option<Duration>,
    pub(super) max_queue: usize,
    pub(super) max_keys: usize,
}

impl LimiterConfig {
    /// The defaults.
    ///
    /// ```
    /// # use retry_runtime::{Limiter, LimiterConfig};
    /// assert_eq!(Limiter::new("api", LimiterConfig::new()).concurrency(), 20);
    /// ```
    pub const fn new() -> Self {
        Self {
            concurrency: None,
            rates: Rates::NONE,
            burst: 1,
            cost_rates: Rates::NONE,
            queue_timeout: None,
            max_queue: 100_000,
            max_keys: 1_024,
        }
    }

    /// Finds the concurrency that the service can take, from its signs of overload. It starts at
    /// 20, or as near to that as the range allows. The default is 1 to 10,000, unless only a
    /// rate is set.
    ///
    /// ```
    /// # use retry_runtime::{Limiter, LimiterConfig};
    /// assert_eq!(Limiter::new("db", LimiterConfig::new().adaptive(2, 10)).concurrency(), 10);
    /// ```
    pub fn adaptive(self, min: usize, max: usize) -> Self {
        let max = max.max(1);
        Self {
            concurrency: Some((min.clamp(1, max), max)),
            ..self
        }
    }

    /// A fixed number of attempts at once, which is also called a bulkhead.
    ///
    /// ```
    /// # use retry_runtime::{Limiter, LimiterConfig};
    /// assert_eq!(Limiter::new("db", LimiterConfig::new().concurrency(8)).concurrency(), 8);
    /// ```
    pub fn concurrency(self, limit: usize) -> Self {
        self.adaptive(limit, limit)
    }

    /// At most this many attempts in each period. Up to four rates hold at once, and one with the
    /// same period replaces another. The one with the shortest period spaces the attempts
    /// evenly, and the rest are quotas to use at that pace.
    ///
    /// ```
    /// # use {retry_runtime::LimiterConfig, std::time::Duration};
    /// let both = LimiterConfig::new().rate(20, Duration::from_secs(1)).rate(100, Duration::from_secs(120));
    /// ```
    pub fn rate(self, attempts: u32, per: Duration) -> Self {
        Self {
            rates: self.rates.with(Rate::new(attempts.into(), per)),
            ..self
        }
    }

    /// How many attempts may start together after a quiet time; 1 by default. They come on top of
    /// the shortest [`rate`](Self::rate), so under a strict quota, lower that by as many.
    ///
    /// ```
    /// # use {retry_runtime::LimiterConfig, std::time::Duration};
    /// let within_100_a_minute = LimiterConfig::new().rate(90, Duration::from_secs(60)).burst(10);
    /// ```
    pub fn burst(self, attempts: u32) -> Self {
        Self {
            burst: attempts.max(1),
            ..self
        }
    }

    /// A quota for the sum of the option `cost`, which is 1 where it is not written. An attempt
    /// starts as soon as its cost fits beside those of the last period. One that is above the
    /// quota waits until nothing else counts, and then uses up one period. Up to four hold at
    /// once, as with [`rate`](Self::rate).
    ///
    /// ```
    /// # use {retry_runtime::{Limiter, LimiterConfig, retry}, std::time::Duration};
    /// #[retry(limiter = "model", cost = prompt.len() / 4)]
    /// fn complete(prompt: &str) -> std::io::Result<String> {
    ///     Ok(prompt.to_uppercase())
    /// }
    ///
    /// Limiter::named("model").configure(LimiterConfig::new().cost_rate(90_000, Duration::from_secs(60)));
    /// assert!(complete("about seven tokens in all").is_ok());
    /// ```
    pub fn cost_rate(self, cost: u64, per: Duration) -> Self {
        Self {
            cost_rates: self.cost_rates.with(Rate::new(cost, per)),
            ..self
        }
    }

    /// The longest wait for one attempt to start, beside the call's `deadline`. By default there is
    /// none.
    ///
    /// ```
    /// # use {retry_runtime::LimiterConfig, std::time::Duration};
    /// let fails_fast = LimiterConfig::new().concurrency(8).queue_timeout(Duration::ZERO);
    /// ```
    pub fn queue_timeout(self, longest: Duration) -> Self {
        Self {
            queue_timeout: Some(longest.min(LONGEST)),
            ..self
        }
    }

    /// How many calls may wait, for each key; 100,000 by default. With one more, the newest of the
    /// lowest `priority` is refused.
    pub fn max_queue(self, calls: usize) -> Self {
        Self {
            max_queue: calls,
            ..self
        }
    }

    /// How many values of `limiter_key` are remembered; 1,024 by default. One with attempts or
    /// waiters is never forgotten.
    pub fn max_keys(self, keys: usize) -> Self {
        Self {
            max_keys: keys.max(1),
            ..self
        }
    }

    pub(super) fn with_share(self, millionths: u32) -> Self {
        Self {
            rates: self.rates.with_share(millionths),
            cost_rates: self.cost_rates.with_share(millionths),
            ..self
        }
    }

    /// The rate that spaces the attempts.
    #[inline]
    pub(super) fn spacing(&self) -> Option<Rate> {
        self.rates.shortest()
    }

    /// For how long a burst may run ahead of that. A share does not change it.
    pub(super) fn burst_time(&self) -> Duration {
        self.spacing().map_or(Duration::ZERO, |rate| {
            rate.whole().time_for(f64::from(self.burst - 1))
        })
    }

    #[inline]
    pub(super) fn has_rate(&self) -> bool {
        self.spacing().is_some() || self.cost_rates.shortest().is_some()
    }

    /// The least and the most concurrency.
    pub(super) fn range(&self) -> (usize, usize) {
        self.concurrency.unwrap_or(if self.has_rate() {
            (usize::MAX, usize::MAX)
        } else {
            (1, 10_000)
        })
    }
}

impl Default for LimiterConfig {
    fn default() -> Self {
        Self::new()
    }
}
