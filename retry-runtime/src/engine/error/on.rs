//! Ready-made classes of errors, for the options `on` and `except`.
//!
//! They know `std::io` and [`HttpError`](crate::http::HttpError), and with the feature `reqwest`,
//! that crate's errors. For a database's driver or another client,
//! [`error_class!`](crate::error_class) defines a class.
//!
//! ```
//! use std::{fs, io};
//! use retry_runtime::{on::Transient, retry};
//!
//! #[retry(on = Transient)]
//! fn load(path: &str) -> io::Result<String> {
//!     fs::read_to_string(path)
//! }
//!
//! // A missing file is permanent, so this returns at once.
//! assert_eq!(load("no/such/file").unwrap_err().kind(), io::ErrorKind::NotFound);
//! ```

use std::error::Error;

#[doc(no_inline)]
pub use super::ErrorClass;
use super::chain::links;
use crate::engine::policy::Verdict;
use crate::engine::reading::Cause;
pub use crate::engine::reading::Reading;

/// Implements a class that judges an error by the built-in rules' reading of it alone.
macro_rules! built_in_class {
    ($class:ident, $cause:expr, |$reading:ident| $verdict:expr) => {
        impl ErrorClass for $class {
            const __DRIVERS: Option<&'static [&'static str]> = Some(&[]);
            const __CAUSE: Option<Cause> = $cause;

            fn classify(error: &(dyn Error + 'static)) -> Option<Verdict> {
                Self::__judge(error, Reading::of_link(error).as_ref())
            }

            #[inline]
            fn __judge(_: &(dyn Error + 'static), reading: Option<&Reading>) -> Option<Verdict> {
                let $reading = reading?;
                $verdict
            }
        }
    };
}

/// A connection that was refused, reset, aborted, closed or never made; an unreachable host or
/// network; a failed DNS look-up.
///
/// ```
/// use std::io::{Error, ErrorKind};
/// use retry_runtime::{ErrorClass, Verdict, on::ConnectionError};
///
/// assert_eq!(ConnectionError::classify(&Error::from(ErrorKind::BrokenPipe)), Some(Verdict::Retry));
/// assert_eq!(ConnectionError::classify(&Error::from(ErrorKind::TimedOut)), None);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ConnectionError;

built_in_class!(ConnectionError, Some(Cause::Connection), |reading| {
    (reading.cause? == Cause::Connection).then_some(Verdict::Retry)
});

/// A timeout of io, of a client or pool, or of the option `timeout`. On Unix a socket's read
/// timeout is a plain `WouldBlock`, which only [`Transient`] covers.
///
/// ```
/// use std::io::{Error, ErrorKind};
/// use retry_runtime::{ErrorClass, Verdict, on::TimeoutError};
///
/// assert_eq!(TimeoutError::classify(&Error::from(ErrorKind::TimedOut)), Some(Verdict::Retry));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TimeoutError;

built_in_class!(TimeoutError, Some(Cause::Timeout), |reading| {
    (reading.cause? == Cause::Timeout).then_some(Verdict::Retry)
});

/// Someone else had the row or the lock, and the operation did not take effect: a serialization
/// failure, a deadlock, a busy SQLite database, gRPC's `ABORTED`, or a file that is locked.
///
/// A conflict is an answer from a healthy service, so a breaker counts it as a success and its
/// retry costs no budget.
///
/// ```
/// use std::io::{Error, ErrorKind};
/// use retry_runtime::{ErrorClass, Verdict, on::ConflictError};
///
/// assert_eq!(ConflictError::classify(&Error::from(ErrorKind::Deadlock)), Some(Verdict::Conflict));
/// assert_eq!(ConflictError::classify(&Error::from(ErrorKind::WouldBlock)), None);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ConflictError;

built_in_class!(ConflictError, Some(Cause::Conflict), |reading| {
    reading.is_conflict().then_some(Verdict::Conflict)
});

/// [`ConnectionError`], [`TimeoutError`] and [`ConflictError`], plus interrupted and would-block
/// io, busy files, a lack of file descriptors, and the statuses and database codes in
/// [`codes`](super::codes).
///
/// ```
/// use std::time::Duration;
/// use retry_runtime::{ErrorClass, Verdict, http::HttpError, on::Transient};
///
/// let throttled = HttpError::new(429).retry_after("3");
/// assert_eq!(Transient::classify(&throttled), Some(Verdict::RetryAfter(Duration::from_secs(3))));
/// assert_eq!(Transient::classify(&HttpError::new(404)), Some(Verdict::Stop));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Transient;

built_in_class!(Transient, None, |reading| reading.verdict());

/// Asks a class about an error and its sources, for use in `when`. If the class knows none of them,
/// the verdict is `Stop`.
///
/// ```
/// use std::error::Error;
/// use retry_runtime::{on::{self, Transient}, retry};
///
/// struct Failed {
///     is_safe_to_repeat: bool,
///     cause: Box<dyn Error>,
/// }
///
/// #[retry(base = "1ms", when = |failed| match failed.is_safe_to_repeat {
///     true => on::verdict::<Transient>(failed.cause.as_ref()),
///     false => false.into(),
/// })]
/// fn send(runs: &mut u32) -> Result<(), Failed> {
///     *runs += 1;
///     let cause = std::io::Error::other(std::io::Error::from(std::io::ErrorKind::TimedOut)).into();
///     Err(Failed { is_safe_to_repeat: *runs < 3, cause })
/// }
///
/// let mut runs = 0;
/// assert!(send(&mut runs).is_err() && runs == 3);
/// ```
#[must_use]
pub fn verdict<Class: ErrorClass>(error: &(dyn Error + 'static)) -> Verdict {
    links(Some(error))
        .find_map(Class::classify)
        .unwrap_or(Verdict::Stop)
}
