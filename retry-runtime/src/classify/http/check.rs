use http::header::{DATE, RETRY_AFTER};
use http::{HeaderMap, StatusCode};

use super::HttpError;

/// Turns a 4xx or 5xx response into an [`HttpError`]. Unlike reqwest's `error_for_status`, it keeps `Retry-After`.
///
/// ```
/// use retry_runtime::http::CheckStatus;
///
/// let response = http::Response::builder().status(503).header("retry-after", "7").body(())?;
/// assert_eq!(response.check_status().unwrap_err().hint().unwrap().as_secs(), 7);
/// # Ok::<(), http::Error>(())
/// ```
pub trait CheckStatus: Sized {
    /// Gives the response back if its status is below 400.
    ///
    /// # Errors
    ///
    /// The status is 400 or above.
    ///
    /// ```
    /// # use retry_runtime::http::CheckStatus;
    /// assert_eq!(http::Response::new("fine").check_status().unwrap().into_body(), "fine");
    /// ```
    fn check_status(self) -> Result<Self, HttpError>;
}

fn check(status: StatusCode, headers: &HeaderMap) -> Result<(), HttpError> {
    if status.as_u16() < 400 {
        return Ok(());
    }
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok()).map(Box::from);
    Err(HttpError { status: status.as_u16(), retry_after: text(RETRY_AFTER), date: text(DATE) })
}

impl<Body> CheckStatus for http::Response<Body> {
    fn check_status(self) -> Result<Self, HttpError> {
        check(self.status(), self.headers()).map(|()| self)
    }
}

#[cfg(feature = "reqwest")]
impl CheckStatus for reqwest::Response {
    fn check_status(self) -> Result<Self, HttpError> {
        check(self.status(), self.headers()).map(|()| self)
    }
}

#[cfg(feature = "reqwest")]
impl CheckStatus for reqwest::blocking::Response {
    fn check_status(self) -> Result<Self, HttpError> {
        check(self.status(), self.headers()).map(|()| self)
    }
}
