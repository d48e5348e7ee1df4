use core::time::Duration;

/// What to do about an error: the answer of `when`, or of an `ErrorClass`.
///
/// ```
/// use std::time::Duration;
/// use retry_runtime::{Verdict, retry};
///
/// enum ApiError {
///     Throttled(Duration),
///     Forbidden,
/// }
///
/// #[retry(when = |error| match error {
///     ApiError::Throttled(pause) => Verdict::RetryAfter(*pause),
///     ApiError::Forbidden => Verdict::Stop,
/// })]
/// fn list(runs: &mut u32) -> Result<(), ApiError> {
///     *runs += 1;
///     Err(if *runs == 1 { ApiError::Throttled(Duration::from_millis(1)) } else { ApiError::Forbidden })
/// }
///
/// let mut runs = 0;
/// assert!(list(&mut runs).is_err());
/// assert_eq!(runs, 2);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Try again after the usual wait.
    Retry,
    /// Try again, no sooner than this. A hint longer than `max_hint` ends the call.
    RetryAfter(Duration),
    /// The error is permanent.
    Stop,
    /// Someone else had the row or the lock, and the operation did not take effect, as when a
    /// version check loses. It is tried again after the usual wait, and as the answer of a
    /// class, also at a commit. A breaker counts it as a success, and the retry
    /// costs no budget.
    Conflict,
    /// The service is too busy. It is tried again after the usual wait, and a limiter lowers its
    /// concurrency.
    Overloaded,
}

impl Verdict {
    #[inline]
    pub(crate) fn retries(self) -> bool {
        !matches!(self, Self::Stop)
    }

    pub(crate) fn hint(self) -> Option<Duration> {
        match self {
            Self::RetryAfter(hint) => Some(hint),
            _ => None,
        }
    }

    /// Retries if both do: with the longer hint, or else as a conflict or an overload if either is
    /// one.
    #[inline]
    pub(crate) fn and(self, other: Self) -> Self {
        let either_is = |kind| self == kind || other == kind;
        match self.hint().max(other.hint()) {
            _ if either_is(Self::Stop) => Self::Stop,
            None if either_is(Self::Conflict) => Self::Conflict,
            None if either_is(Self::Overloaded) => Self::Overloaded,
            hint => Self::retry_after(hint),
        }
    }

    #[inline]
    pub(crate) fn retry_after(hint: Option<Duration>) -> Self {
        hint.map_or(Self::Retry, Self::RetryAfter)
    }
}

impl From<bool> for Verdict {
    fn from(retry: bool) -> Self {
        if retry { Self::Retry } else { Self::Stop }
    }
}
