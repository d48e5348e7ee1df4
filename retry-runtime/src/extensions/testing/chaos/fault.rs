use std::io;
use std::time::Duration;

use super::symptom::Symptom;
use crate::engine::error::http::HttpError;
use crate::engine::policy::{LONGEST, MILLION, millionths};

/// What to inject, and how often. Unless limited, it strikes every attempt.
///
/// ```
/// use std::time::Duration;
/// use retry_runtime::chaos::Fault;
///
/// let throttled_twice = Fault::http(429).retry_after(Duration::from_secs(5)).times(2);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Fault {
    pub(super) effect: Effect,
    pub(super) times: u64,
    pub(super) rate_millionths: u32,
}

#[derive(Clone, Debug)]
pub(super) enum Effect {
    Error(Symptom),
    LostReply,
    Latency(Duration),
}

impl Fault {
    fn new(effect: Effect) -> Self {
        Self {
            effect,
            times: u64::MAX,
            rate_millionths: MILLION,
        }
    }

    /// Fails the attempt with an `io::Error` of this kind. The body does not run.
    pub fn io(kind: io::ErrorKind) -> Self {
        Self::new(Effect::Error(Symptom::Io(kind)))
    }

    /// Fails the attempt with an [`HttpError`] of this status. The body does not run.
    pub fn http(status: u16) -> Self {
        Self::new(Effect::Error(Symptom::Http(HttpError::new(status))))
    }

    /// Lets the body run, and then fails the attempt, whatever its result was. The error is a
    /// connection reset or, for a function that can only take an [`HttpError`], a 504.
    ///
    /// ```
    /// # use retry_runtime::{chaos::{self, Fault}, retry};
    /// #[retry(name = "charge", base = "1ms")]
    /// fn charge(charges: &mut u32) -> std::io::Result<()> {
    ///     *charges += 1;
    ///     Ok(())
    /// }
    ///
    /// let (_lost, mut charges) = (chaos::inject("charge", Fault::lost_reply().times(1)), 0);
    /// assert!(charge(&mut charges).is_ok() && charges == 2);
    /// ```
    pub fn lost_reply() -> Self {
        Self::new(Effect::LostReply)
    }

    /// Delays the attempt, by 30 days at most. The body then runs, unless another fault or the
    /// timeout stops it.
    pub fn latency(latency: Duration) -> Self {
        Self::new(Effect::Latency(latency.min(LONGEST)))
    }

    /// Adds a `Retry-After` hint to an HTTP fault. Other faults carry none.
    ///
    /// ```
    /// # use {retry_runtime::chaos::Fault, std::time::Duration};
    /// let back_in_a_minute = Fault::http(503).retry_after(Duration::from_secs(60));
    /// ```
    pub fn retry_after(mut self, hint: Duration) -> Self {
        if let Effect::Error(Symptom::Http(error)) = &mut self.effect {
            *error =
                error
                    .clone()
                    .retry_after(format!("{}.{:09}", hint.as_secs(), hint.subsec_nanos()));
        }
        self
    }

    /// Stops after striking this many attempts.
    ///
    /// ```
    /// let next_two = retry_runtime::chaos::Fault::http(503).times(2);
    /// ```
    pub fn times(mut self, attempts: u64) -> Self {
        self.times = attempts;
        self
    }

    /// Strikes each attempt with this probability, from 0 to 1. NaN counts as 0.
    ///
    /// ```
    /// let one_in_ten = retry_runtime::chaos::Fault::http(503).rate(0.1);
    /// ```
    pub fn rate(mut self, rate: f64) -> Self {
        self.rate_millionths = millionths(rate, MILLION);
        self
    }
}
