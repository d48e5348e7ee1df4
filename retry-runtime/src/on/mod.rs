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

mod http;
mod io;
#[cfg(feature = "tokio-postgres")]
mod postgres;
#[cfg(feature = "reqwest")]
mod reqwest;
#[cfg(feature = "rusqlite")]
mod rusqlite;
#[cfg(feature = "sqlx")]
mod sqlx;
#[cfg(feature = "tonic")]
mod tonic;

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

#[doc(no_inline)]
pub use crate::ErrorClass;
use crate::Verdict;
use crate::chain::{Link, links};

/// What one link of a chain turned out to be.
#[derive(Clone, Copy)]
enum Kind {
    Connection,
    Timeout,
    /// Anything else that is known, for better or worse.
    Other(Verdict),
}

impl Kind {
    fn transient_if(is_transient: bool) -> Self {
        Self::Other(is_transient.into())
    }

    fn verdict(self) -> Verdict {
        match self {
            Self::Connection | Self::Timeout => Verdict::Retry,
            Self::Other(verdict) => verdict,
        }
    }
}

fn kind(link: Link<'_>) -> Option<Kind> {
    const RECOGNIZERS: &[fn(Link<'_>) -> Option<Kind>] = &[
        io::kind,
        http::kind,
        #[cfg(feature = "tokio-postgres")]
        postgres::kind,
        #[cfg(feature = "reqwest")]
        reqwest::kind,
        #[cfg(feature = "rusqlite")]
        rusqlite::kind,
        #[cfg(feature = "sqlx")]
        sqlx::kind,
        #[cfg(feature = "tonic")]
        tonic::kind,
    ];
    RECOGNIZERS.iter().find_map(|recognize| recognize(link))
}

/// Warns once if the function's error has the name of a driver's error but is another type, as the classes then
/// recognize nothing in it.
pub(crate) fn check_version(type_name: &'static str, error: Link<'_>) {
    #[cfg_attr(not(any(feature = "reqwest", feature = "sqlx", feature = "tonic")), allow(dead_code))]
    fn is_namesake<Driver: Error + 'static>(type_name: &str, error: Link<'_>) -> bool {
        type_name == std::any::type_name::<Driver>() && !error.is::<Driver>()
    }
    // Cargo allows only one version of the other drivers in a build.
    const CHECKS: &[fn(&str, Link<'_>) -> bool] = &[
        #[cfg(feature = "reqwest")]
        is_namesake::<::reqwest::Error>,
        #[cfg(feature = "sqlx")]
        is_namesake::<sqlx_core::error::Error>,
        #[cfg(feature = "tonic")]
        is_namesake::<::tonic::Status>,
    ];
    static WARNED: AtomicBool = AtomicBool::new(false);
    if CHECKS.iter().any(|is_namesake| is_namesake(type_name, error)) && !WARNED.swap(true, Ordering::Relaxed) {
        crate::events::log::version_mismatch(type_name);
    }
}

/// What a server said about retrying. Every function heeds it, with or without `on`.
pub(crate) struct Advice {
    pub(crate) status: Option<u16>,
    pub(crate) retries: bool,
    pub(crate) hint: Option<Duration>,
}

pub(crate) fn advice(chain: Option<Link<'_>>) -> Advice {
    const ADVISERS: &[fn(Link<'_>) -> Option<Advice>] = &[
        http::advice,
        #[cfg(feature = "reqwest")]
        reqwest::advice,
        #[cfg(feature = "tonic")]
        tonic::advice,
    ];
    let found = links(chain).find_map(|link| ADVISERS.iter().find_map(|advise| advise(link)));
    found.unwrap_or(Advice { status: None, retries: true, hint: None })
}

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
        matches!(kind(error)?, Kind::Connection).then_some(Verdict::Retry)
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
        matches!(kind(error)?, Kind::Timeout).then_some(Verdict::Retry)
    }
}

/// [`ConnectionError`] and [`TimeoutError`], plus interrupted and would-block io, busy or locked files, a lack of file
/// descriptors, and the statuses and database codes in [`codes`](crate::codes).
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
        kind(error).map(Kind::verdict)
    }
}
