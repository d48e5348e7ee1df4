//! HTTP statuses and `Retry-After`, for any client.
//!
//! ```
//! use retry_runtime::{http::HttpError, retry};
//!
//! #[retry(base = "1ms", keep(statuses))]
//! fn get(statuses: &mut Vec<u16>) -> Result<(), HttpError> {
//!     Err(HttpError::new(statuses.remove(0)))
//! }
//!
//! // 503 is retried and 404 is not.
//! assert_eq!(get(&mut vec![503, 404]).unwrap_err().status(), 404);
//! ```

mod api;
#[cfg(feature = "http")]
mod check;
mod headers;
mod retry_after;

use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

#[cfg(feature = "http")]
pub use check::CheckStatus;
#[cfg(feature = "http")]
pub(crate) use check::check_head;
use headers::{Advice, Headers};

/// A response that reports a failure, with its `Retry-After` header.
///
/// It is found anywhere in an error's chain. A status such as 404 then ends the call, unless `on`
/// or `when` asks for it, and `Retry-After` lengthens the wait.
///
/// ```
/// use retry_runtime::http::HttpError;
///
/// let error = HttpError::new(503).retry_after("120");
/// assert_eq!(error.to_string(), "HTTP status 503");
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct HttpError {
    status: u16,
    headers: Option<Box<Headers>>,
}

impl HttpError {
    /// An error with this status and no hint.
    ///
    /// ```
    /// assert_eq!(retry_runtime::http::HttpError::new(503).hint(), None);
    /// ```
    #[must_use]
    pub fn new(status: u16) -> Self {
        Self {
            status,
            headers: None,
        }
    }

    /// Adds the `Retry-After` header as it came: whole or decimal seconds, a date, or a Unix time.
    ///
    /// ```
    /// # use {retry_runtime::http::HttpError, std::time::Duration};
    /// assert_eq!(HttpError::new(429).retry_after("1.5").hint(), Some(Duration::from_millis(1500)));
    /// ```
    #[must_use]
    pub fn retry_after(mut self, value: impl AsRef<str>) -> Self {
        self.headers.get_or_insert_default().retry_after = Some(value.as_ref().into());
        self
    }

    /// Adds the `Date` header. A date in `Retry-After` is then measured against it, not against
    /// this machine's clock.
    ///
    /// ```
    /// # use {retry_runtime::http::HttpError, std::time::Duration};
    /// let error = HttpError::new(503).retry_after("Mon, 01 Jan 2024 00:01:00 GMT").date("Mon, 01 Jan 2024 00:00:00 GMT");
    /// assert_eq!(error.hint(), Some(Duration::from_secs(60)));
    /// ```
    #[must_use]
    pub fn date(mut self, value: impl AsRef<str>) -> Self {
        self.headers.get_or_insert_default().date = Some(value.as_ref().into());
        self
    }

    /// Adds any header of the response, and has the error read as the answer of a web API. The name
    /// may be in any case.
    ///
    /// It reads [the headers in which web APIs say when to come back](crate::guide::errors#hints).
    /// Other headers are ignored, and so is a value that is not text, is negative, or asks for a
    /// century or more.
    ///
    /// ```
    /// use retry_runtime::{ErrorClass, Verdict, http::HttpError, on::Transient};
    ///
    /// let headers = [("X-RateLimit-Remaining", "0"), ("X-RateLimit-Reset", "30"), ("Server", "any")];
    /// let error = headers.into_iter().fold(HttpError::new(403), |error, (name, value)| error.header(name, value));
    /// assert_eq!(Transient::classify(&error), Some(Verdict::RetryAfter(std::time::Duration::from_secs(30))));
    /// ```
    #[must_use]
    pub fn header(mut self, name: impl AsRef<str>, value: impl AsRef<[u8]>) -> Self {
        let headers = self.headers.get_or_insert_default();
        let api = headers.api.get_or_insert_default();
        let text = std::str::from_utf8(value.as_ref()).ok();
        match (name.as_ref().to_ascii_lowercase(), text) {
            (name, _) if name == "retry-after" => headers.retry_after = text.map(Box::from),
            (name, _) if name == "date" => headers.date = text.map(Box::from),
            (name, Some(text)) => api.add(name, text),
            (_, None) => {}
        }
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

    /// The wait that the server asked for. A past date gives zero, a number too large saturates,
    /// and a value that is neither gives `None`. After [`header`](Self::header), its rules apply.
    ///
    /// ```
    /// assert_eq!(retry_runtime::http::HttpError::new(503).retry_after("soon").hint(), None);
    /// ```
    #[must_use]
    pub fn hint(&self) -> Option<Duration> {
        self.advice().hint
    }

    pub(crate) fn advice(&self) -> Advice {
        match &self.headers {
            Some(headers) => headers.advice(self.status),
            None => Advice::of_status(self.status),
        }
    }
}

impl fmt::Debug for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let headers = self.headers.as_deref();
        let mut fields = f.debug_struct("HttpError");
        fields
            .field("status", &self.status)
            .field(
                "retry_after",
                &headers.and_then(|it| it.retry_after.as_ref()),
            )
            .field("date", &headers.and_then(|it| it.date.as_ref()));
        for (name, value) in headers.iter().flat_map(|it| &it.api).flat_map(|api| &api.0) {
            fields.field(name, value);
        }
        fields.finish()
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
