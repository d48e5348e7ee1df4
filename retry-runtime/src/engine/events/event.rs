//! An event as listeners get it.

use std::sync::Arc;
use std::time::Duration;

use super::guards::BreakerState;
use crate::engine::policy::Reason;

/// Something that happened to a call or a guard.
///
/// ```
/// use retry_runtime::events::{self, Event};
///
/// events::subscribe(|event| match event {
///     Event::Breaker { name, to, .. } => eprintln!("breaker {name} is now {to}"),
///     Event::End { name, error: Some(error), .. } => eprintln!("{name} failed: {}", error.text),
///     _ => {}
/// })
/// .detach();
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// An attempt failed, and another follows after a wait.
    #[non_exhaustive]
    Retry {
        /// The function.
        name: &'static str,
        /// The attempt that failed, from 1.
        attempt: u32,
        /// How many attempts the policy allows: `u32::MAX` for `"forever"`.
        max_attempts: u32,
        /// The time until the next attempt.
        wait: Duration,
        /// `None` if `until` or `retry_ok` rejected a value.
        error: Option<ErrorInfo>,
        /// Whether chaos touched the attempt.
        injected: bool,
    },
    /// A call ended. Every call that starts while something is watching has exactly one of these.
    #[non_exhaustive]
    End {
        /// The function.
        name: &'static str,
        /// Why it ended. A fallback does not change this.
        reason: Reason,
        /// How many attempts ran: 0 if a guard refused the first.
        attempts: u32,
        /// From the start of the call.
        elapsed: Duration,
        /// The total of the waits that it completed.
        waited: Duration,
        /// The last attempt's error, if the call ended on one.
        error: Option<ErrorInfo>,
        /// Whether chaos touched the last attempt.
        injected: bool,
    },
    /// A hedge was due, and this came of it.
    #[non_exhaustive]
    Hedge {
        /// The function.
        name: &'static str,
        /// The number that the hedge had, or would have had, among the call's attempts.
        attempt: u32,
        /// What came of it.
        outcome: HedgeOutcome,
    },
    /// A breaker, or one of its keys, changed state. It becomes half-open when it admits its first
    /// probe.
    #[non_exhaustive]
    Breaker {
        /// The breaker.
        name: Arc<str>,
        /// The state before.
        from: BreakerState,
        /// The state now.
        to: BreakerState,
        /// Counts this breaker's changes, from 1. Listeners on two threads can see changes out of
        /// order; the one with the higher number is the later.
        sequence: u64,
    },
    /// A budget was asked for a retry.
    #[non_exhaustive]
    Budget {
        /// The budget.
        name: Arc<str>,
        /// Its answer.
        granted: bool,
    },
    /// A limiter, or one of its keys, was paused. The many hints that ask for much the same pause
    /// make one event.
    #[non_exhaustive]
    Limiter {
        /// The limiter.
        name: Arc<str>,
        /// The length of the pause, from now.
        pause: Duration,
    },
}

/// What came of a hedge that was due.
///
/// ```
/// use retry_runtime::events::{self, Event, HedgeOutcome};
///
/// let _wins = events::subscribe(|event| {
///     if let Event::Hedge { name, outcome: HedgeOutcome::Won, .. } = event {
///         eprintln!("a hedge saved a call of {name}");
///     }
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HedgeOutcome {
    /// Its result was the call's.
    Won,
    /// It started, and its result was not the call's.
    Lost,
    /// It was not allowed to start.
    Skipped,
}

impl HedgeOutcome {
    pub(crate) fn as_str(self) -> &'static str {
        ["won", "lost", "skipped"][self as usize]
    }
}

/// An attempt's error, as events and statistics keep it.
///
/// ```
/// use retry_runtime::events::{self, Event};
///
/// let _throttling = events::subscribe(|event| match event {
///     Event::Retry { name, error: Some(error), .. } if error.status == Some(429) => eprintln!("{name} is throttled"),
///     _ => {}
/// });
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct ErrorInfo {
    /// By `Display`, else `Debug`, else the type's name. Of a URL, only the scheme, host and port
    /// are kept, and passwords and tokens are left out. It is cut after 1,024 bytes, and then ends
    /// in `…`.
    pub text: String,
    /// The function's error type, as [`std::any::type_name`] gives it.
    pub type_name: &'static str,
    /// The HTTP status in its chain.
    pub status: Option<u16>,
}
