use std::error::Error;
use std::time::Duration;

/// What to do about an error: the answer of `when`, or of an [`ErrorClass`].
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
}

impl Verdict {
    pub(crate) fn retries(self) -> bool {
        self != Self::Stop
    }

    pub(crate) fn hint(self) -> Option<Duration> {
        match self {
            Self::RetryAfter(hint) => Some(hint),
            _ => None,
        }
    }

    pub(crate) fn retry_after(hint: Option<Duration>) -> Self {
        hint.map_or(Self::Retry, Self::RetryAfter)
    }
}

impl From<bool> for Verdict {
    fn from(retry: bool) -> Self {
        if retry { Self::Retry } else { Self::Stop }
    }
}

/// A family of errors that `on` and `except` can name, such as [`Transient`](crate::on::Transient).
///
/// ```
/// use std::error::Error;
/// use std::num::ParseIntError;
/// use retry_runtime::{ErrorClass, Verdict, on::Transient, retry};
///
/// /// Anything transient, or a file that its writer has not finished.
/// struct NotYet;
///
/// impl ErrorClass for NotYet {
///     fn classify(error: &(dyn Error + 'static)) -> Option<Verdict> {
///         if error.is::<ParseIntError>() { Some(Verdict::Retry) } else { Transient::classify(error) }
///     }
/// }
///
/// #[retry(base = "1ms", on = NotYet)]
/// fn read_pid(contents: &mut Vec<&str>) -> Result<u32, Box<dyn Error>> {
///     Ok(contents.remove(0).parse()?)
/// }
///
/// assert_eq!(read_pid(&mut vec!["", "42"])?, 42);
/// # Ok::<(), Box<dyn Error>>(())
/// ```
pub trait ErrorClass {
    /// Judges one link of a source chain. Links are offered outermost first, until one gives `Some`.
    ///
    /// ```
    /// # use retry_runtime::{ErrorClass, Verdict, on::Transient};
    /// let reset = std::io::Error::from(std::io::ErrorKind::ConnectionReset);
    /// assert_eq!(Transient::classify(&reset), Some(Verdict::Retry));
    /// assert_eq!(Transient::classify(&std::fmt::Error), None);
    /// ```
    fn classify(error: &(dyn Error + 'static)) -> Option<Verdict>;
}
