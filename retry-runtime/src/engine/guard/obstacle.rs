//! What keeps an attempt from starting, or from running to its end.

use std::error::Error;

use crate::engine::error::{CircuitOpen, InjectedFault, LimitExceeded, TimedOut};
use crate::engine::policy::Reason;

/// Why a guard does not admit an attempt.
pub enum Obstacle {
    /// The call ends, unless it runs for ever and can wait for the guard.
    Refused(Refusal),
    /// The attempt is in the guard's queue. A hedge never waits, and is skipped for this reason.
    NotFree(Reason),
}

/// Why a call ended before its next attempt.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Refusal {
    /// The breaker refused it.
    Open(CircuitOpen),
    /// The limiter refused it.
    Limited(LimitExceeded),
    /// The signal of the option `shutdown` was set.
    ShutDown,
}

impl Refusal {
    pub(crate) fn reason(&self) -> Reason {
        match self {
            Self::Open(_) => Reason::Rejected,
            Self::Limited(_) => Reason::Limited,
            Self::ShutDown => Reason::Shutdown,
        }
    }

    /// The guard's own error.
    #[must_use]
    pub fn into_error(self) -> Box<dyn Error + Send + Sync> {
        match self {
            Self::Open(open) => open.into(),
            Self::Limited(exceeded) => exceeded.into(),
            Self::ShutDown => "the program is shutting down".into(),
        }
    }
}

/// What took the place of an attempt's own result. Make the function's error of it, and settle
/// that.
#[derive(Debug)]
#[non_exhaustive]
pub enum Interruption {
    /// The timeout cut it off.
    TimedOut(TimedOut),
    /// Chaos struck. Its body may have run, as after a lost reply.
    Injected(InjectedFault),
}

impl Interruption {
    /// The [`TimedOut`], or the error that was injected.
    #[must_use]
    pub fn into_error(self) -> Box<dyn Error + Send + Sync> {
        match self {
            Self::TimedOut(timed_out) => timed_out.into(),
            Self::Injected(InjectedFault::Io(error)) => error.into(),
            Self::Injected(InjectedFault::Http(error)) => error.into(),
        }
    }
}
