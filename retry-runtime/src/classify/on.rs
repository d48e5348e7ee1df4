//! Ready-made classes of errors, for the options `on` and `except`.
//!
//! They know `std::io` and [`HttpError`](crate::http::HttpError), and with the feature of the same name, the errors of
//! `reqwest`, `rusqlite`, `sqlx`, `tokio-postgres` and `tonic`.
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
use super::{Cause, Failure};
use crate::engine::Verdict;

/// A connection that was refused, reset, aborted, closed or never made; an unreachable host or network; a failed DNS
/// look-up.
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

impl ErrorClass for ConnectionError {
    fn classify(error: &(dyn Error + 'static)) -> Option<Verdict> {
        (Failure::of_link(error)?.cause? == Cause::Connection).then_some(Verdict::Retry)
    }
}

/// A timeout of io, of a client, or of the option `timeout`.
///
/// ```
/// use std::io::{Error, ErrorKind};
/// use retry_runtime::{ErrorClass, Verdict, on::TimeoutError};
///
/// assert_eq!(TimeoutError::classify(&Error::from(ErrorKind::TimedOut)), Some(Verdict::Retry));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TimeoutError;

impl ErrorClass for TimeoutError {
    fn classify(error: &(dyn Error + 'static)) -> Option<Verdict> {
        (Failure::of_link(error)?.cause? == Cause::Timeout).then_some(Verdict::Retry)
    }
}

/// [`ConnectionError`] and [`TimeoutError`], plus interrupted and would-block io, busy or locked files, a lack of file
/// descriptors, and the statuses and database codes in [`codes`](super::codes).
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

impl ErrorClass for Transient {
    fn classify(error: &(dyn Error + 'static)) -> Option<Verdict> {
        Failure::of_link(error)?.verdict()
    }
}
