//! The error of a poll that never became true.

use core::error::Error;
use core::fmt;

#[cfg(feature = "std")]
use super::last_failure::LastFailure;

/// The condition of `until` was still false when the call ended. It becomes the function's error by
/// `From`, unless `until_error` makes another.
///
/// A caller does not retry it, since the poll has had all its time. Name it in the caller's `on` to
/// poll again.
///
/// ```
/// use retry_runtime::{NotReady, retry};
///
/// #[retry(base = "1ms", until = |percent| *percent == 100)]
/// fn wait_for_export() -> Result<u8, Box<dyn std::error::Error>> {
///     Ok(40)
/// }
///
/// let error = wait_for_export().unwrap_err();
/// assert!(error.is::<NotReady>());
/// assert_eq!(error.to_string(), "still not ready after 4 attempts");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotReady {
    pub(crate) attempts: u32,
    #[cfg(feature = "std")]
    pub(crate) last_failure: LastFailure,
}

impl fmt::Display for NotReady {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "still not ready after {} attempt{}",
            self.attempts,
            if self.attempts == 1 { "" } else { "s" }
        )?;
        #[cfg(feature = "std")]
        self.last_failure.fmt(f)?;
        Ok(())
    }
}

impl Error for NotReady {}

/// Its kind is `Other`, so that a caller with `on = Transient` does not poll again.
#[cfg(feature = "std")]
impl From<NotReady> for std::io::Error {
    fn from(not_ready: NotReady) -> Self {
        Self::other(not_ready)
    }
}
