//! How often to retry and how long to wait. There is no clock, lock, sleep or event here, and no
//! `std`.

#![cfg_attr(
    not(feature = "std"),
    allow(
        dead_code,
        unreachable_pub,
        unused_imports,
        reason = "the other layers use it"
    )
)]

mod decision;
mod display;
mod jitter;
mod reason;
mod schedule;
mod units;
mod verdict;
mod waits;

use core::time::Duration;

pub(crate) use decision::{Limits, OwnBackoff, decide, rule_out};
pub use jitter::Jitter;
pub use reason::Reason;
pub(crate) use schedule::Schedule;
pub(crate) use units::{LONGEST, MILLION, millionths, nanos};
pub use verdict::Verdict;
pub use waits::Waits;

use crate::engine::span::Span;

const DEFAULT_CAP: u64 = nanos(Duration::from_secs(30));
const LONG_LIVED_RESET_AFTER: Duration = Duration::from_secs(60);
const DEFAULT_FACTOR: f64 = 2.0;
const DECORRELATED_FACTOR: f64 = 3.0;
/// Takes one nanosecond past `LONGEST` in one step, so nothing larger would behave differently.
const LARGEST_FACTOR: f64 = 1e16;
/// A `max` that no count is ever given.
const FOREVER: u32 = u32::MAX;

/// How the wait grows from one retry to the next, before the cap and jitter.
///
/// ```
/// use retry_runtime::{Backoff, Jitter, Policy};
///
/// let policy = Policy::new().max(5).backoff(Backoff::Fibonacci).jitter(Jitter::None);
/// assert!(policy.waits().map(|wait| wait.as_millis()).eq([100, 100, 200, 300, 500]));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backoff {
    /// `base × factor^n`.
    #[default]
    Exponential,
    /// `base` every time.
    Constant,
    /// 1, 2, 3, … × `base`.
    Linear,
    /// 1, 1, 2, 3, 5, … × `base`.
    Fibonacci,
}

/// How many times to retry, and how long to wait in between.
///
/// The builder never panics: durations stop at 30 days, and a factor under 1 (or NaN) becomes 1.
///
/// ```
/// use std::time::Duration;
/// use retry_runtime::{Jitter, Policy, retry};
///
/// const DB: Policy = Policy::new().max(5).base(Duration::from_millis(50)).jitter(Jitter::Equal);
///
/// #[retry(policy = DB)]
/// fn count_orders() -> std::io::Result<u64> {
///     Ok(7)
/// }
///
/// assert_eq!(count_orders()?, 7);
/// // As text, a policy reads like the attribute.
/// assert_eq!(r#"max = 5, base = "50ms", jitter = "equal""#.parse(), Ok(DB));
/// assert_eq!(DB.to_string().parse(), Ok(DB));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Policy {
    pub(crate) max: u32,
    /// Whether the count was set, so that a worker keeps it.
    is_max_set: bool,
    base: u64,
    cap: Option<u64>,
    backoff: Backoff,
    factor: Option<f64>,
    /// `None` unless it was written.
    jitter: Option<Jitter>,
    deadline: Option<u64>,
    max_hint: u64,
    reset_after: Option<u64>,
    /// How many waits the function's closure was written for. An override of `base` or `backoff`
    /// leaves none.
    pub(crate) own_waits: u32,
    /// An override would have ended a call that runs for ever, and slows it down instead: no wait
    /// is shorter than the cap, before jitter.
    pub(crate) is_slowed: bool,
}

impl Policy {
    /// Three retries with full jitter, doubling from 100 ms.
    ///
    /// ```
    /// assert_eq!(retry_runtime::Policy::new().waits().count(), 3);
    /// ```
    pub const fn new() -> Self {
        Self {
            max: 3,
            is_max_set: false,
            base: 100_000_000,
            cap: None,
            backoff: Backoff::Exponential,
            factor: None,
            jitter: None,
            deadline: None,
            max_hint: 120_000_000_000,
            reset_after: None,
            own_waits: 0,
            is_slowed: false,
        }
    }

    /// Sets the number of retries after the first attempt.
    ///
    /// ```
    /// assert_eq!(retry_runtime::Policy::new().max(5).waits().count(), 5);
    /// ```
    pub const fn max(mut self, retries: u32) -> Self {
        // One less than the limit, so that the number of attempts fits too.
        self.max = if retries == u32::MAX {
            retries - 1
        } else {
            retries
        };
        self.is_max_set = true;
        self
    }

    /// Lifts the limit on attempts. Such a call also waits for an open breaker, waits `cap` on an
    /// empty budget, and waits `max_hint` for a longer hint. A permanent error, a deadline or a
    /// shutdown still ends it.
    ///
    /// ```
    /// assert_eq!(retry_runtime::Policy::new().forever().waits().take(1_000).count(), 1_000);
    /// ```
    pub const fn forever(mut self) -> Self {
        self.max = FOREVER;
        self.is_max_set = true;
        self
    }

    /// Sets the number of attempts, the first included. 0 means 1.
    ///
    /// ```
    /// # use retry_runtime::Policy;
    /// assert_eq!(Policy::new().attempts(5), Policy::new().max(4));
    /// ```
    pub const fn attempts(self, attempts: u32) -> Self {
        self.max(attempts.saturating_sub(1))
    }

    /// Sets the first wait.
    ///
    /// ```
    /// # use {retry_runtime::{Jitter, Policy}, std::time::Duration};
    /// let policy = Policy::new().base(Duration::from_secs(1)).jitter(Jitter::None);
    /// assert!(policy.waits().map(|wait| wait.as_secs()).eq([1, 2, 4]));
    /// ```
    pub const fn base(mut self, base: Duration) -> Self {
        self.base = nanos(base);
        self.own_waits = 0;
        self
    }

    /// Sets the longest computed wait, jitter included. The default is 30 s, or `base` if that is
    /// larger.
    ///
    /// ```
    /// # use {retry_runtime::Policy, std::time::Duration};
    /// let cap = Duration::from_millis(250);
    /// assert!(Policy::new().max(20).cap(cap).waits().all(|wait| wait <= cap));
    /// ```
    pub const fn cap(mut self, cap: Duration) -> Self {
        self.cap = Some(nanos(cap));
        self
    }

    /// Sets how the waits grow.
    ///
    /// ```
    /// # use retry_runtime::{Backoff, Jitter, Policy};
    /// let policy = Policy::new().backoff(Backoff::Linear).jitter(Jitter::None);
    /// assert!(policy.waits().map(|wait| wait.as_millis()).eq([100, 200, 300]));
    /// ```
    pub const fn backoff(mut self, backoff: Backoff) -> Self {
        self.backoff = backoff;
        self.own_waits = 0;
        self
    }

    /// Sets the growth of [`Backoff::Exponential`], also under [`Jitter::Decorrelated`]. The other
    /// backoffs ignore it.
    ///
    /// ```
    /// # use retry_runtime::{Jitter, Policy};
    /// let policy = Policy::new().factor(1.5).jitter(Jitter::None);
    /// assert!(policy.waits().map(|wait| wait.as_millis()).eq([100, 150, 225]));
    /// ```
    pub const fn factor(mut self, factor: f64) -> Self {
        self.factor = Some(factor.max(1.0).min(LARGEST_FACTOR));
        self
    }

    /// Sets how each wait is randomized.
    ///
    /// ```
    /// # use retry_runtime::{Jitter, Policy};
    /// assert!(Policy::new().jitter(Jitter::Equal).waits().all(|wait| wait.as_millis() >= 50));
    /// ```
    pub const fn jitter(mut self, jitter: Jitter) -> Self {
        self.jitter = Some(jitter);
        self
    }

    /// Sets a limit, counted from the start of the call: no wait begins that would end after it.
    ///
    /// ```
    /// # use {retry_runtime::{Jitter, Policy}, std::time::Duration};
    /// let policy = Policy::new().deadline(Duration::from_millis(500)).jitter(Jitter::None);
    /// assert!(policy.waits().map(|wait| wait.as_millis()).eq([100, 200]));
    /// ```
    pub const fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = Some(nanos(deadline));
        self
    }

    /// Sets the longest hint from a server that is worth waiting for. A longer one ends the call at
    /// once.
    ///
    /// ```
    /// # use {retry_runtime::Policy, std::time::Duration};
    /// assert_eq!(Policy::new().max_hint(Duration::from_secs(120)), Policy::new());
    /// ```
    pub const fn max_hint(mut self, max_hint: Duration) -> Self {
        self.max_hint = nanos(max_hint);
        self
    }

    /// Starts the count and the waits over after an attempt that ran this long and then failed,
    /// other than by a timeout.
    ///
    /// ```
    /// # use {retry_runtime::Policy, std::time::Duration};
    /// let reconnect = Policy::new().forever().reset_after(Duration::from_secs(60));
    /// assert_eq!("max = forever, reset_after = 1m".parse(), Ok(reconnect));
    /// ```
    pub const fn reset_after(mut self, healthy: Duration) -> Self {
        self.reset_after = Some(nanos(healthy));
        self
    }

    /// The defaults of `worker` and `endless`, for what has not been set.
    #[doc(hidden)]
    pub const fn __long_lived(mut self) -> Self {
        if self.reset_after.is_none() {
            self.reset_after = Some(nanos(LONG_LIVED_RESET_AFTER));
        }
        if self.is_max_set {
            self
        } else {
            self.forever()
        }
    }

    /// A poll that has a deadline and no count goes on until the deadline.
    #[doc(hidden)]
    pub const fn __polling(self) -> Self {
        if self.is_max_set || self.deadline.is_none() {
            self
        } else {
            self.forever()
        }
    }

    /// Comes after all that the attribute says.
    #[doc(hidden)]
    pub const fn __with_own_backoff(mut self) -> Self {
        self.own_waits = self.max;
        if self.jitter.is_none() {
            self.jitter = Some(Jitter::None);
        }
        self
    }

    pub(crate) fn slowed(self) -> Self {
        Self {
            is_slowed: true,
            ..self
        }
    }

    /// The policy for one wait that does not grow, if the next is such. Only a cap that is
    /// explicitly set shortens a wait of the function's own.
    #[inline]
    pub(crate) fn with_fixed_wait(&self, own_wait: Option<Duration>) -> Option<Self> {
        let wait = if self.is_slowed {
            own_wait.max(Some(self.longest_wait()))?
        } else {
            own_wait?
        };
        let cap = if own_wait.is_some() {
            self.cap.unwrap_or(nanos(LONGEST))
        } else {
            self.cap_nanos()
        };
        Some(Self {
            cap: Some(cap),
            ..self.base(wait).backoff(Backoff::Constant)
        })
    }

    #[inline]
    pub(crate) fn is_forever(&self) -> bool {
        self.max == FOREVER
    }

    #[inline]
    pub(crate) fn max_attempts(&self) -> Option<u32> {
        self.max.checked_add(1)
    }

    #[inline]
    pub(crate) fn healthy_spell(&self) -> Option<Duration> {
        self.reset_after.map(Duration::from_nanos)
    }

    pub(crate) fn longest_wait(&self) -> Duration {
        Duration::from_nanos(self.cap_nanos())
    }

    pub(crate) fn has_jitter(&self) -> bool {
        self.jitter != Some(Jitter::None)
    }

    #[inline]
    pub(crate) fn time_limit(&self) -> Option<Duration> {
        self.deadline.map(Duration::from_nanos)
    }

    #[inline]
    pub(crate) fn longest_hint(&self) -> Span {
        Span::from_nanos(self.max_hint)
    }

    fn growth(&self) -> f64 {
        self.factor
            .filter(|_| self.backoff == Backoff::Exponential)
            .unwrap_or(self.default_growth())
    }

    fn default_growth(&self) -> f64 {
        if self.jitter == Some(Jitter::Decorrelated) {
            DECORRELATED_FACTOR
        } else {
            DEFAULT_FACTOR
        }
    }

    fn cap_nanos(&self) -> u64 {
        self.cap.unwrap_or(DEFAULT_CAP.max(self.base))
    }

    /// The settings that decide behaviour, with those that have no effect made neutral.
    fn effective(
        &self,
    ) -> (
        u32,
        u64,
        u64,
        Backoff,
        f64,
        Jitter,
        Option<u64>,
        u64,
        Option<u64>,
    ) {
        let cap = self.cap_nanos();
        (
            self.max,
            self.base.min(cap),
            cap,
            self.backoff,
            self.growth(),
            self.jitter.unwrap_or_default(),
            self.deadline,
            self.max_hint,
            self.reset_after,
        )
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::new()
    }
}

impl PartialEq for Policy {
    fn eq(&self, other: &Self) -> bool {
        self.effective() == other.effective()
    }
}

// The factor is never NaN.
impl Eq for Policy {}
