use std::time::Duration;

use crate::engine::policy::{MILLION, millionths};
use crate::engine::window::clamp;

/// Without a `cooldown`: a blip is over at the first probe, and a long outage gets few.
const FIRST_COOLDOWN: Duration = Duration::from_millis(100);
const COOLDOWN_GROWTH: f64 = 1.25;
const LONG_COOLDOWN: Duration = Duration::from_secs(30);
/// By default, a probe that went out just before a hang ended delays the recovery by this much, and
/// not by its whole timeout.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);
const COOLDOWNS_TO_EXPIRY: u32 = 10;

const fn at_least_one(count: u32) -> u32 {
    if count == 0 { 1 } else { count }
}

/// When a [`Breaker`](crate::Breaker) opens and how it recovers.
///
/// A value out of range is clamped, never refused: counts are at least 1, and durations from 1 ms
/// to 30 days.
///
/// ```
/// use std::time::Duration;
/// use retry_runtime::{Breaker, BreakerConfig};
///
/// Breaker::named("db").configure(BreakerConfig::new().failure_rate(0.5).cooldown(Duration::from_secs(10)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct BreakerConfig {
    pub(super) failures: Option<u32>,
    pub(super) rate_millionths: Option<u32>,
    pub(super) window: Duration,
    pub(super) min_calls: u32,
    pub(super) slow_call: Option<Duration>,
    pub(crate) cooldown: Option<Duration>,
    pub(crate) max_cooldown: Option<Duration>,
    pub(super) probes: u32,
    pub(super) successes: u32,
    pub(super) max_keys: usize,
}

impl BreakerConfig {
    pub(crate) const MOST_PROBES: u32 = 1024;

    /// Opens on the fifth failure of a clean outage, and soon lets one probe through. Where runs of
    /// failures have lately ended in a success, it waits for a longer run, of 50 at most.
    ///
    /// ```
    /// # use retry_runtime::BreakerConfig;
    /// assert_eq!(BreakerConfig::new(), BreakerConfig::default());
    /// ```
    pub const fn new() -> Self {
        Self {
            failures: None,
            rate_millionths: None,
            window: Duration::from_secs(30),
            min_calls: 20,
            slow_call: None,
            cooldown: None,
            max_cooldown: None,
            probes: 1,
            successes: 1,
            max_keys: 1024,
        }
    }

    /// Opens after exactly this many failed attempts in a row, in place of the [default
    /// rule](Self::new). With this or `failure_rate` set, a 429 counts as a failure too, unless the
    /// function has a limiter.
    ///
    /// ```
    /// # use retry_runtime::BreakerConfig;
    /// let either_rule = BreakerConfig::new().failures(10).failure_rate(0.5);
    /// ```
    pub const fn failures(mut self, failures: u32) -> Self {
        self.failures = Some(at_least_one(failures));
        self
    }

    /// Opens when failures make up this share of the window, from a millionth to 1. NaN means 0.5.
    ///
    /// ```
    /// # use retry_runtime::BreakerConfig;
    /// assert_eq!(BreakerConfig::new().failure_rate(7.0), BreakerConfig::new().failure_rate(1.0));
    /// ```
    pub const fn failure_rate(mut self, rate: f64) -> Self {
        self.rate_millionths = Some(at_least_one(millionths(
            if rate.is_nan() { 0.5 } else { rate },
            MILLION,
        )));
        self
    }

    /// Sets how far back the failure rate looks. The default is 30 s.
    ///
    /// ```
    /// # use {retry_runtime::BreakerConfig, std::time::Duration};
    /// let last_minute = BreakerConfig::new().failure_rate(0.5).window(Duration::from_secs(60));
    /// ```
    pub const fn window(mut self, window: Duration) -> Self {
        self.window = clamp(window);
        self
    }

    /// Sets how many attempts the window must hold before the rate counts. The default is 20.
    ///
    /// ```
    /// # use retry_runtime::BreakerConfig;
    /// let busy_service = BreakerConfig::new().failure_rate(0.25).min_calls(200);
    /// ```
    pub const fn min_calls(mut self, min_calls: u32) -> Self {
        self.min_calls = at_least_one(min_calls);
        self
    }

    /// Counts an attempt that takes longer as a failure. Its result is still returned.
    pub const fn slow_call(mut self, limit: Duration) -> Self {
        self.slow_call = Some(clamp(limit));
        self
    }

    /// Sets how long it stays open. By default that is short at first, and each failed probe
    /// lengthens it, up to 30 s.
    pub const fn cooldown(mut self, cooldown: Duration) -> Self {
        self.cooldown = Some(clamp(cooldown));
        self
    }

    /// Lengthens the cooldown after each failed probe, up to this: one that you set doubles. It
    /// starts over when the breaker closes.
    ///
    /// ```
    /// # use {retry_runtime::BreakerConfig, std::time::Duration};
    /// let growing = BreakerConfig::new().cooldown(Duration::from_secs(1)).max_cooldown(Duration::from_secs(60));
    /// ```
    pub const fn max_cooldown(mut self, max_cooldown: Duration) -> Self {
        self.max_cooldown = Some(clamp(max_cooldown));
        self
    }

    /// Sets how many probes may be in flight when half-open, up to 1,024. The default is 1.
    ///
    /// ```
    /// # use retry_runtime::BreakerConfig;
    /// assert_eq!(BreakerConfig::new().probes(0), BreakerConfig::new().probes(1));
    /// ```
    pub const fn probes(mut self, probes: u32) -> Self {
        self.probes = if probes > Self::MOST_PROBES {
            Self::MOST_PROBES
        } else {
            at_least_one(probes)
        };
        self
    }

    /// Sets how many probes must succeed to close it. The default is 1.
    ///
    /// ```
    /// # use retry_runtime::BreakerConfig;
    /// let careful = BreakerConfig::new().probes(2).successes(5);
    /// ```
    pub const fn successes(mut self, successes: u32) -> Self {
        self.successes = at_least_one(successes);
        self
    }

    /// Sets how many keys keep their own state. The default is 1,024. Keys that have expired or are
    /// healthy make room first. If more are failing than fit, about that many are protected.
    pub const fn max_keys(mut self, max_keys: usize) -> Self {
        self.max_keys = if max_keys == 0 { 1 } else { max_keys };
        self
    }

    pub(super) fn has_default_rule(&self) -> bool {
        self.failures.is_none() && self.rate_millionths.is_none()
    }

    /// Whether a slow probe is soon joined by another, and any good one closes the breaker.
    pub(super) fn has_default_recovery(&self) -> bool {
        self.has_default_rule() && self.cooldown.is_none() && self.successes == 1
    }

    /// How long an unused key, or the memory of a flaky spell, stays current.
    pub(super) fn expiry(&self) -> Duration {
        self.long_cooldown() * COOLDOWNS_TO_EXPIRY
    }

    pub(super) fn long_cooldown(&self) -> Duration {
        self.cooldown.unwrap_or(LONG_COOLDOWN)
    }

    /// How long a probe that hangs keeps its slot.
    pub(super) fn patience_after(&self, failed_probes: u32) -> Duration {
        let least = if self.has_default_recovery() {
            LEAST_PATIENCE
        } else {
            self.long_cooldown()
        };
        self.cooldown_after(failed_probes).max(least)
    }

    pub(super) fn cooldown_after(&self, failed_probes: u32) -> Duration {
        let Some(first) = self.cooldown else {
            let grown = FIRST_COOLDOWN.mul_f64(COOLDOWN_GROWTH.powf(failed_probes.min(100).into()));
            return grown.min(self.max_cooldown.unwrap_or(LONG_COOLDOWN));
        };
        first
            .saturating_mul(2_u32.saturating_pow(failed_probes))
            .min(self.max_cooldown.unwrap_or_default().max(first))
    }
}

impl Default for BreakerConfig {
    fn default() -> Self {
        Self::new()
    }
}
