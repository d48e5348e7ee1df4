//! Where a fault strikes, and which error it shows as.

use std::io;

use crate::engine::error::InjectedFault;
use crate::engine::error::http::HttpError;

/// What the macro knows of the faults that a function can meet.
#[derive(Clone, Copy, Default)]
#[allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]
pub struct Exposure {
    pub takes_io: bool,
    pub takes_http: bool,
    /// Whether `chaos_error` makes its errors.
    pub has_hook: bool,
    /// Whether its `on` names only the classes of databases.
    pub is_for_database: bool,
    /// Whether nothing after the last step of its body can fail.
    pub ends_plainly: bool,
}

/// An attempt that is about to run.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub(crate) function: &'static str,
    #[cfg_attr(
        not(feature = "testing"),
        expect(dead_code, reason = "only a check tells attempts apart")
    )]
    pub(crate) attempt: u32,
    pub(crate) exposure: Exposure,
}

/// The error that a fault shows as.
#[derive(Clone, Debug)]
pub(crate) enum Symptom {
    Io(io::ErrorKind),
    Http(HttpError),
}

impl Symptom {
    pub(crate) fn suits(&self, exposure: Exposure) -> bool {
        match self {
            Self::Io(_) => exposure.takes_io,
            Self::Http(_) => exposure.takes_http,
        }
    }

    pub(super) fn into_fault(self) -> InjectedFault {
        match self {
            Self::Io(kind) => InjectedFault::Io(io::Error::new(kind, format!("injected: {kind}"))),
            Self::Http(error) => InjectedFault::Http(error),
        }
    }
}

/// The kinds of point in an attempt's life.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    BeforeBody,
    /// A step is about to begin, and all that leads up to it has run.
    BeforeStep,
    /// A `?`, or another place where the body might have failed, has let it go on.
    AfterStep,
    AfterBody,
    /// The body of a `transaction` has succeeded.
    BeforeCommit,
    /// A commit has begun, and has not reached the server.
    InCommit,
    /// The step of a `commit!` has run, and the body has yet to see its result.
    AfterCommit,
    Suspension,
}

impl Stage {
    pub(super) const COUNT: usize = Self::Suspension as usize + 1;

    pub(crate) fn first(self) -> Point {
        Point {
            stage: self,
            count: 1,
        }
    }
}

/// A point in an attempt's life.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Point {
    pub(crate) stage: Stage,
    /// How often the attempt has reached that stage, this time included.
    pub(crate) count: u32,
}
