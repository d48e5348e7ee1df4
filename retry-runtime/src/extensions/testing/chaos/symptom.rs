//! Where a fault strikes, and which error it shows as.

use std::io;

use crate::engine::error::InjectedFault;
use crate::engine::error::http::HttpError;

/// An attempt that is about to run.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub(crate) function: &'static str,
    #[cfg_attr(
        not(feature = "testing"),
        expect(dead_code, reason = "only a check tells attempts apart")
    )]
    pub(crate) attempt: u32,
    pub(crate) takes_io: bool,
    pub(crate) takes_http: bool,
}

/// The error that a fault shows as.
#[derive(Clone, Debug)]
pub(crate) enum Symptom {
    Io(io::ErrorKind),
    Http(HttpError),
}

impl Symptom {
    /// Those that leave open what became of a request, the commonest first.
    pub(crate) fn unclear() -> Vec<Self> {
        vec![
            Self::Io(io::ErrorKind::ConnectionReset),
            Self::Io(io::ErrorKind::TimedOut),
            Self::Http(HttpError::new(504)),
        ]
    }

    pub(crate) fn suits(&self, target: Target) -> bool {
        if matches!(self, Self::Io(_)) {
            target.takes_io
        } else {
            target.takes_http
        }
    }

    pub(super) fn into_fault(self) -> InjectedFault {
        match self {
            Self::Io(kind) => InjectedFault::Io(io::Error::new(kind, format!("injected: {kind}"))),
            Self::Http(error) => InjectedFault::Http(error),
        }
    }
}

/// A point in an attempt's life.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Point {
    BeforeBody,
    /// The body has been suspended this many times.
    Suspension(u32),
    /// The body of a `transaction` has succeeded.
    Commit,
    /// Its commit has begun, and has not reached the server.
    InCommit,
    AfterBody,
}
