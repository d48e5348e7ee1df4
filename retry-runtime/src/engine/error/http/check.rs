use http::{HeaderMap, StatusCode};

use super::HttpError;

/// Turns a 4xx or 5xx response into an [`HttpError`]. Unlike reqwest's `error_for_status`, it keeps
/// `Retry-After`, and [the headers by which web APIs say whether and when to come
/// back](crate::guide::errors#hints).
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

pub(crate) fn check_head(status: StatusCode, headers: &HeaderMap) -> Result<(), HttpError> {
    if status.as_u16() < 400 {
        return Ok(());
    }
    Err(headers
        .iter()
        .fold(HttpError::new(status.as_u16()), |error, (name, value)| {
            error.header(name, value)
        }))
}

macro_rules! checks {
    ($($(#[$cfg:meta])* [$($generics:tt)*] $response:ty;)*) => {$(
        $(#[$cfg])*
        impl<$($generics)*> CheckStatus for $response {
            fn check_status(self) -> Result<Self, HttpError> {
                check_head(self.status(), self.headers()).map(|()| self)
            }
        }
    )*};
}
checks! {
    [Body] http::Response<Body>;
    #[cfg(feature = "reqwest")] [] reqwest::Response;
    #[cfg(all(feature = "reqwest", not(all(target_family = "wasm", target_os = "unknown"))))] [] reqwest::blocking::Response;
}
