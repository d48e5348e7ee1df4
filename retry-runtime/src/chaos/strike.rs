//! What chaos does to one attempt.

use std::io;
use std::time::Duration;

#[cfg(feature = "testing")]
use super::trial::Witness;
use crate::error::InjectedFault;
use crate::error::http::HttpError;

/// An attempt that is about to run.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub(crate) function: &'static str,
    #[cfg_attr(not(feature = "testing"), expect(dead_code, reason = "only a check tells attempts apart"))]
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
        if matches!(self, Self::Io(_)) { target.takes_io } else { target.takes_http }
    }

    fn into_fault(self) -> InjectedFault {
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

#[derive(Default)]
pub(crate) struct Strike {
    pub(crate) latency: Duration,
    pub(super) failure: Option<(Point, Symptom)>,
    suspensions: u32,
    #[cfg(feature = "testing")]
    pub(super) witness: Option<Witness>,
}

impl Strike {
    pub(crate) fn is_harmless(&self) -> bool {
        self.latency.is_zero() && self.failure.is_none()
    }

    pub(crate) fn point(&self) -> Option<Point> {
        self.failure.as_ref().map(|(point, _)| *point)
    }

    /// Gives the fault, if it is due at this point.
    pub(crate) fn at(&mut self, point: Point) -> Option<InjectedFault> {
        let due = self.failure.take_if(|(due, _)| *due == point);
        #[cfg(feature = "testing")]
        if let Some(witness) = &self.witness {
            witness.saw(point, due.is_some());
        }
        due.map(|(_, symptom)| symptom.into_fault())
    }

    pub(crate) fn at_next_suspension(&mut self) -> Option<InjectedFault> {
        self.suspensions = self.suspensions.saturating_add(1);
        self.at(Point::Suspension(self.suspensions))
    }
}
