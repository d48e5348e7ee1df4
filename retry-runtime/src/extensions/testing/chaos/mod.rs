//! Makes annotated functions fail or slow down, by name.
//!
//! A fault stands in for the body's result, so it meets the same filters, timeout, breaker and
//! budget as a real failure.
//!
//! ```
//! use std::io;
//! use retry_runtime::chaos::{self, Fault};
//! use retry_runtime::retry;
//!
//! #[retry(name = "orders::load", base = "1ms")]
//! fn load() -> io::Result<u32> {
//!     Ok(7)
//! }
//!
//! let outage = chaos::inject("orders::*", Fault::io(io::ErrorKind::ConnectionReset));
//! assert!(load().is_err());
//! drop(outage);
//! assert!(load().is_ok());
//! ```

pub(crate) mod conversions;
mod fault;
pub(crate) mod guard;
mod injections;
pub(crate) mod steps;
mod strike;
pub(crate) mod symptom;
#[cfg(feature = "testing")]
pub(crate) mod trial;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub use fault::Fault;
use injections::ActiveFault;

/// Injects `fault` into the function of this name, or into all that match a `prefix*`, until the
/// result is dropped.
///
/// Inside a sandbox it affects that sandbox alone; otherwise, the whole process. Where several
/// faults apply, their latencies add up and the oldest error strikes.
///
/// ```
/// # use retry_runtime::{chaos::{self, Fault}, http::HttpError, retry};
/// #[retry(name = "fetch", base = "1ms", attempt = attempt)]
/// fn fetch() -> Result<u32, HttpError> {
///     Ok(attempt.number())
/// }
///
/// let _blip = chaos::inject("fetch", Fault::http(503).times(2));
/// assert_eq!(fetch(), Ok(3));
/// ```
pub fn inject(name: &str, fault: Fault) -> Injection {
    Injection(injections::add(name, fault))
}

/// Keeps a fault in force until it is dropped.
///
/// ```
/// use retry_runtime::chaos::{self, Fault, Injection};
///
/// let injection: Injection = chaos::inject("app::*", Fault::http(503));
/// drop(injection);
/// ```
#[derive(Debug)]
#[must_use = "the fault ends when this is dropped"]
pub struct Injection(Arc<ActiveFault>);

impl Injection {
    /// How many attempts it has struck. 0 may mean that the name is misspelt.
    ///
    /// ```
    /// # use retry_runtime::{chaos::{self, Fault}, retry};
    /// #[retry(name = "find", base = "1ms")]
    /// fn find() -> Option<u8> {
    ///     Some(1)
    /// }
    ///
    /// let outage = chaos::inject("find", Fault::http(503));
    /// assert_eq!((find(), outage.injected()), (None, 4));
    /// ```
    #[must_use]
    pub fn injected(&self) -> u64 {
        self.0.injected.load(Relaxed)
    }

    /// How many attempts ran untouched because the function's error has no `From` for the fault and
    /// no `chaos_error`. The first is also logged as a warning.
    ///
    /// ```
    /// # use retry_runtime::{chaos::{self, Fault}, retry};
    /// #[retry(name = "find")]
    /// fn find() -> Result<u8, String> {
    ///     Ok(1)
    /// }
    ///
    /// let outage = chaos::inject("find", Fault::http(503));
    /// assert_eq!((find(), outage.missed()), (Ok(1), 1));
    /// ```
    #[must_use]
    pub fn missed(&self) -> u64 {
        self.0.missed.load(Relaxed)
    }
}

impl Drop for Injection {
    fn drop(&mut self) {
        self.0.end();
    }
}
