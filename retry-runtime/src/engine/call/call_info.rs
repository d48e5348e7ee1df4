use core::time::Duration;

use crate::engine::policy::Reason;

/// What `map_err` is told about the call that has failed.
///
/// ```
/// use retry_runtime::retry;
///
/// #[retry(base = "1ms", map_err = |error, info| format!("{error}, after {} attempts ({})", info.attempts(), info.reason()))]
/// fn upload() -> Result<(), String> {
///     Err("no route".to_owned())
/// }
///
/// assert_eq!(upload().unwrap_err(), "no route, after 4 attempts (exhausted)");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct CallInfo {
    pub(crate) attempts: u32,
    pub(crate) elapsed: Duration,
    pub(crate) reason: Reason,
}

impl CallInfo {
    /// How many attempts were started, hedges included. It is 0 if a guard refused the first.
    #[must_use]
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// The time since the call began. Without the feature `std` there is no clock, and this is the
    /// sum of the waits.
    #[must_use]
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// Why the call ended. After [`Reason::InDoubt`] and [`Reason::Committed`], its work may have
    /// taken effect.
    #[must_use]
    pub fn reason(&self) -> Reason {
        self.reason
    }
}
