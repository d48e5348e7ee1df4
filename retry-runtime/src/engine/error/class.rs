use std::error::Error;

use super::chain::Link;
use crate::engine::failure::Match;
use crate::engine::policy::Verdict;
use crate::engine::reading::{Cause, Reading};

/// A family of errors that `on` and `except` can name, such as [`Transient`](super::on::Transient).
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
/// #[retry(base = "1ms", on = NotYet, keep(contents))]
/// fn read_pid(contents: &mut Vec<&str>) -> Result<u32, Box<dyn Error>> {
///     Ok(contents.remove(0).parse()?)
/// }
///
/// assert_eq!(read_pid(&mut vec!["", "42"])?, 42);
/// # Ok::<(), Box<dyn Error>>(())
/// ```
pub trait ErrorClass {
    /// Judges one error, without its sources. It is called with the function's error, then with
    /// that error's source, and so on, until it gives `Some`.
    ///
    /// ```
    /// # use retry_runtime::{ErrorClass, Verdict, on::Transient};
    /// let reset = std::io::Error::from(std::io::ErrorKind::ConnectionReset);
    /// assert_eq!(Transient::classify(&reset), Some(Verdict::Retry));
    /// assert_eq!(Transient::classify(&std::fmt::Error), None);
    /// ```
    ///
    /// By default, it retries what [`read`](Self::read) or the built-in rules find to be transient.
    fn classify(error: &(dyn Error + 'static)) -> Option<Verdict> {
        reading_by::<Self>(error)?.verdict()
    }

    /// Says what one error means, without its sources: a lost connection, a timeout, a definite
    /// refusal. The guards, `commit!` and `except` go by that. Where it gives `None`, the built-in
    /// rules apply.
    ///
    /// ```
    /// use std::error::Error;
    /// use retry_runtime::{ErrorClass, commit, on::Reading, retry};
    ///
    /// #[derive(Debug, thiserror::Error)]
    /// enum QueueError {
    ///     #[error("no broker is reachable")]
    ///     NoBroker,
    ///     #[error("the broker did not confirm the message")]
    ///     Unconfirmed,
    /// }
    ///
    /// struct Retryable;
    ///
    /// impl ErrorClass for Retryable {
    ///     fn read(error: &(dyn Error + 'static)) -> Option<Reading> {
    ///         Some(match error.downcast_ref()? {
    ///             QueueError::NoBroker => Reading::lost_connection().without_effect(),
    ///             QueueError::Unconfirmed => Reading::timeout(),
    ///         })
    ///     }
    /// }
    ///
    /// #[retry(base = "1ms", on = Retryable, keep(errors))]
    /// fn publish(errors: &mut Vec<QueueError>) -> Result<(), QueueError> {
    ///     commit!(errors.pop().map_or(Ok(()), Err))
    /// }
    ///
    /// // A message that no broker got is sent again, and one that may have arrived is not.
    /// assert!(publish(&mut vec![QueueError::NoBroker]).is_ok());
    /// assert!(publish(&mut vec![QueueError::Unconfirmed]).is_err());
    /// ```
    fn read(_error: &(dyn Error + 'static)) -> Option<Reading> {
        None
    }

    /// The drivers that it reads, in the user's own versions, if that is known.
    #[doc(hidden)]
    const __DRIVERS: Option<&'static [&'static str]> = None;

    /// The one cause that it stands for, by which `except` can apply it to drivers that it does not
    /// know itself.
    #[doc(hidden)]
    const __CAUSE: Option<Cause> = None;

    /// As `classify`, for a link that has been read already.
    #[doc(hidden)]
    fn __judge(error: &(dyn Error + 'static), _: Option<&Reading>) -> Option<Verdict> {
        Self::classify(error)
    }
}

/// What one link means to a class, or else by the built-in rules.
#[inline]
pub fn reading_by<Class: ErrorClass + ?Sized>(link: Link<'_>) -> Option<Reading> {
    Class::read(link).or_else(|| Reading::of_link(link))
}

/// What a class in `on` or `except` makes of a chain, and of the timeout that may have `cut` the
/// attempt off. Each link is read once.
#[inline]
pub(crate) fn test<'a, Class: ErrorClass>(
    mut links: impl Iterator<Item = Link<'a>>,
    cut: Option<Link<'_>>,
) -> Match {
    let mut found = Match {
        is_class: true,
        cause: Class::__CAUSE,
        ..Match::NONE
    };
    // Apart from the loop, the optimizer knows the type of the first link, which saves a tenth of
    // the cost of a failure.
    if let Some(first) = links.next() {
        let reading = reading_by::<Class>(first);
        found.verdict = Class::__judge(first, reading.as_ref());
        found.reading = reading.unwrap_or(Reading::UNKNOWN);
        for source in links {
            found = with_source::<Class>(found, source);
        }
    }
    if !found.verdict.is_some_and(Verdict::retries) {
        found.verdict = cut.and_then(Class::classify);
    }
    found
}

#[inline(never)]
fn with_source<Class: ErrorClass>(mut found: Match, link: Link<'_>) -> Match {
    let reading = reading_by::<Class>(link);
    if found.verdict.is_none() {
        found.verdict = Class::__judge(link, reading.as_ref());
    }
    if let Some(reading) = &reading {
        found.reading.add_source(reading);
    }
    found
}
