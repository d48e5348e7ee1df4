use http::header::{DATE, RETRY_AFTER};
use http::{HeaderMap, StatusCode};

use super::{HttpError, api};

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

/// As [`CheckStatus`], for web APIs: it also reads [their own headers](crate::guide::errors#hints).
///
/// ```
/// use retry_runtime::http::CheckApiStatus;
///
/// let response = http::Response::builder().status(429).header("retry-after-ms", "250").body(())?;
/// assert_eq!(response.check_api_status().unwrap_err().hint().unwrap().as_millis(), 250);
/// # Ok::<(), http::Error>(())
/// ```
pub trait CheckApiStatus: Sized {
    /// Gives the response back if its status is below 400.
    ///
    /// # Errors
    ///
    /// The status is 400 or above.
    ///
    /// ```
    /// # use retry_runtime::http::CheckApiStatus;
    /// assert_eq!(http::Response::new("fine").check_api_status().unwrap().into_body(), "fine");
    /// ```
    fn check_api_status(self) -> Result<Self, HttpError>;
}

fn check(status: StatusCode, headers: &HeaderMap) -> Result<(), HttpError> {
    if status.as_u16() < 400 {
        return Ok(());
    }
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok()).map(Box::from);
    Err(HttpError { status: status.as_u16(), retry_after: text(RETRY_AFTER), date: text(DATE), api: None })
}

fn check_api(status: StatusCode, headers: &HeaderMap) -> Result<(), HttpError> {
    check(status, headers).map_err(|error| {
        let present = api::NAMES.into_iter().filter_map(|name| Some((name, headers.get(name)?)));
        let error = HttpError { api: Some(Box::default()), ..error };
        present.fold(error, |error, (name, value)| error.header(name, value))
    })
}

macro_rules! checks {
    ($($(#[$cfg:meta])* [$($generics:tt)*] $response:ty;)*) => {$(
        $(#[$cfg])*
        impl<$($generics)*> CheckStatus for $response {
            fn check_status(self) -> Result<Self, HttpError> {
                check(self.status(), self.headers()).map(|()| self)
            }
        }

        $(#[$cfg])*
        impl<$($generics)*> CheckApiStatus for $response {
            fn check_api_status(self) -> Result<Self, HttpError> {
                check_api(self.status(), self.headers()).map(|()| self)
            }
        }
    )*};
}
checks! {
    [Body] http::Response<Body>;
    #[cfg(feature = "reqwest")] [] reqwest::Response;
    #[cfg(feature = "reqwest")] [] reqwest::blocking::Response;
}
