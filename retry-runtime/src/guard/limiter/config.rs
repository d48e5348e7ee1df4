use std::time::Duration;

use crate::guard::window::SHORTEST;
use crate::policy::LONGEST;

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
    pub(crate) rate: Option<Rate>,
    pub(super) burst: u32,
    pub(super) cost_rate: Option<Rate>,
    pub(super) queue_timeout: Option<Duration>,
    pub(super) max_queue: usize,
    pub(super) max_keys: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rate {
    units: u64,
    pub(super) per: Duration,
    /// This process's share of it.
    millionths: u32,
}

pub(super) const WHOLE: u32 = 1_000_000;

impl Rate {
    fn new(units: u64, per: Duration) -> Self {
        Self { units: units.max(1), per: per.clamp(SHORTEST, LONGEST), millionths: WHOLE }
    }

    pub(super) fn whole(self) -> Self {
        Self { millionths: WHOLE, ..self }
    }

    fn own_units(self) -> f64 {
        self.units as f64 * (f64::from(self.millionths) / f64::from(WHOLE))
    }

    /// The time that pays for this many units.
    pub(super) fn time_for(self, units: f64) -> Duration {
        Duration::from_nanos((units * self.per.as_nanos() as f64 / self.own_units()).ceil() as u64)
    }

    pub(super) fn units_in(self, time: Duration) -> f64 {
        time.div_duration_f64(self.per) * self.own_units()
    }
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
            rate: None,
            burst: 1,
            cost_rate: None,
            queue_timeout: None,
            max_queue: 100_000,
            max_keys: 1_024,
        }
    }

    /// Finds the concurrency that the service can take, from its signs of overload. It starts at 20, or as near to that
    /// as the range allows. The default is 1 to 10,000, unless only a rate is set.
    ///
    /// ```
    /// # use retry_runtime::{Limiter, LimiterConfig};
    /// assert_eq!(Limiter::new("db", LimiterConfig::new().adaptive(2, 10)).concurrency(), 10);
    /// ```
    pub fn adaptive(self, min: usize, max: usize) -> Self {
        let max = max.max(1);
        Self { concurrency: Some((min.clamp(1, max), max)), ..self }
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

    /// At most this many attempts in each period, evenly spaced.
    pub fn rate(self, attempts: u32, per: Duration) -> Self {
        Self { rate: Some(Rate::new(attempts.into(), per)), ..self }
    }

    /// How many attempts may start together after a quiet time; 1 by default. They come on top of the
    /// [`rate`](Self::rate), so under a strict quota, lower that by as many.
    ///
    /// ```
    /// # use {retry_runtime::LimiterConfig, std::time::Duration};
    /// let within_100_a_minute = LimiterConfig::new().rate(90, Duration::from_secs(60)).burst(10);
    /// ```
    pub fn burst(self, attempts: u32) -> Self {
        Self { burst: attempts.max(1), ..self }
    }

    /// A rate for the sum of the option `cost`, which is 1 where it is not written. A cost delays the next attempt, not
    /// its own: at 1,000 a minute, an attempt that costs 3,000 starts at once, and the next waits three minutes.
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
        Self { cost_rate: Some(Rate::new(cost, per)), ..self }
    }

    /// The longest wait for one attempt to start, beside the call's `deadline`. By default there is none.
    ///
    /// ```
    /// # use {retry_runtime::LimiterConfig, std::time::Duration};
    /// let fails_fast = LimiterConfig::new().concurrency(8).queue_timeout(Duration::ZERO);
    /// ```
    pub fn queue_timeout(self, longest: Duration) -> Self {
        Self { queue_timeout: Some(longest.min(LONGEST)), ..self }
    }

    /// How many calls may wait, for each key; 100,000 by default. One more is refused at once.
    pub fn max_queue(self, calls: usize) -> Self {
        Self { max_queue: calls, ..self }
    }

    /// How many values of `limiter_key` are remembered; 1,024 by default. One with attempts or waiters is never forgotten.
    pub fn max_keys(self, keys: usize) -> Self {
        Self { max_keys: keys.max(1), ..self }
    }

    pub(super) fn with_share(self, millionths: u32) -> Self {
        let shared = |rate| Rate { millionths, ..rate };
        let (rate, cost_rate) = (self.rate.map(shared), self.cost_rate.map(shared));
        Self { rate, cost_rate, ..self }
    }

    pub(super) fn has_rate(&self) -> bool {
        self.rate.is_some() || self.cost_rate.is_some()
    }

    /// The least and the most concurrency.
    pub(super) fn range(&self) -> (usize, usize) {
        self.concurrency.unwrap_or(if self.has_rate() { (usize::MAX, usize::MAX) } else { (1, 10_000) })
    }
}

impl Default for LimiterConfig {
    fn default() -> Self {
        Self::new()
    }
}
