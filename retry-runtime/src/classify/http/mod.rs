//! HTTP statuses and `Retry-After`, for any client.
//!
//! ```
//! use retry_runtime::{http::HttpError, retry};
//!
//! #[retry(base = "1ms")]
//! fn get(statuses: &mut Vec<u16>) -> Result<(), HttpError> {
//!     Err(HttpError::new(statuses.remove(0)))
//! }
//!
//! // 503 is retried and 404 is not.
//! assert_eq!(get(&mut vec![503, 404]).unwrap_err().status(), 404);
//! ```

#[cfg(feature = "http")]
mod check;
mod retry_after;

use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

#[cfg(feature = "http")]
pub use check::CheckStatus;

/// A response that reports a failure, with its `Retry-After` header.
///
/// Anywhere in an error's chain, it makes a status that is not transient permanent, unless `on` or `when` asks for
/// it, and its hint lengthens the wait.
///
/// ```
/// use retry_runtime::http::HttpError;
///
/// let error = HttpError::new(503).retry_after("120");
/// assert_eq!(error.to_string(), "HTTP status 503");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpError {
    status: u16,
    retry_after: Option<Box<str>>,
    date: Option<Box<str>>,
}

impl HttpError {
    /// An error with this status and no hint.
    ///
    /// ```
    /// assert_eq!(retry_runtime::http::HttpError::new(503).hint(), None);
    /// ```
    #[must_use]
    pub fn new(status: u16) -> Self {
        Self { status, retry_after: None, date: None }
    }

    /// Adds the `Retry-After` header as it came: whole or decimal seconds, or a date in any of HTTP's three forms.
    ///
    /// ```
    /// # use {retry_runtime::http::HttpError, std::time::Duration};
    /// assert_eq!(HttpError::new(429).retry_after("1.5").hint(), Some(Duration::from_millis(1500)));
    /// ```
    #[must_use]
    pub fn retry_after(mut self, value: impl AsRef<str>) -> Self {
        self.retry_after = Some(value.as_ref().into());
        self
    }

    /// Adds the `Date` header. A date in `Retry-After` is then measured against it, not against this machine's clock.
    ///
    /// ```
    /// # use {retry_runtime::http::HttpError, std::time::Duration};
    /// let error = HttpError::new(503).retry_after("Mon, 01 Jan 2024 00:01:00 GMT").date("Mon, 01 Jan 2024 00:00:00 GMT");
    /// assert_eq!(error.hint(), Some(Duration::from_secs(60)));
    /// ```
    #[must_use]
    pub fn date(mut self, value: impl AsRef<str>) -> Self {
        self.date = Some(value.as_ref().into());
        self
    }

    /// The status code.
    ///
    /// ```
    /// assert_eq!(retry_runtime::http::HttpError::new(429).status(), 429);
    /// ```
    #[must_use]
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The wait that the server asked for. A past date gives zero, a number too large saturates, and a value that is
    /// neither gives `None`.
    ///
    /// ```
    /// assert_eq!(retry_runtime::http::HttpError::new(503).retry_after("soon").hint(), None);
    /// ```
    #[must_use]
    pub fn hint(&self) -> Option<Duration> {
        retry_after::parse(self.retry_after.as_deref()?, self.date.as_deref())
    }
}

impl fmt::Display for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HTTP status {}", self.status)
    }
}

impl Error for HttpError {}

/// The status and the hint stay visible inside it.
impl From<HttpError> for io::Error {
    fn from(error: HttpError) -> Self {
        Self::other(error)
    }
}
