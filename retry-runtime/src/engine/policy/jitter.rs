use super::{MILLION, millionths};

/// How a wait `d` is randomized, so that callers that failed together do not come back together.
///
/// ```
/// use retry_runtime::{Jitter, Policy};
///
/// let mut waits = Policy::new().jitter(Jitter::Equal).waits();
/// assert!((50..=100).contains(&waits.next().unwrap().as_millis()));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Jitter {
    /// Exactly `d`.
    None,
    /// Uniform in `0..=d`.
    #[default]
    Full,
    /// Uniform in `d/2..=d`.
    Equal,
    /// Uniform from `base` to the previous wait times the factor, which is 3 unless it is set, up
    /// to the cap. It ignores the backoff.
    Decorrelated,
    /// Made by [`Jitter::spread`]. Its fields, in millionths, cannot be named outside this crate.
    #[doc(hidden)]
    #[non_exhaustive]
    Spread(u32, u32),
}

impl Jitter {
    /// Uniform from `d × (1 − below)` to `d × (1 + above)`.
    ///
    /// A range that passes the cap is scaled down to end there. `below` is kept within 0..=1 and
    /// `above` within 0..=10; NaN counts as 0.
    ///
    /// ```
    /// # use retry_runtime::{Jitter, Policy};
    /// let mut waits = Policy::new().jitter(Jitter::spread(0.2, 0.1)).waits();
    /// assert!((80..=110).contains(&waits.next().unwrap().as_millis()));
    /// ```
    #[must_use]
    pub const fn spread(below: f64, above: f64) -> Self {
        Self::Spread(millionths(below, MILLION), millionths(above, 10 * MILLION))
    }
}
