//! What is known about an error. The layer `error` reads one into this.

#![cfg_attr(not(feature = "std"), allow(dead_code, unreachable_pub, reason = "only `std` has errors to recognize"))]
#![allow(missing_docs, missing_debug_implementations, reason = "public only to generated code")]

use core::time::Duration;

use crate::policy::Verdict;

/// All that is known about an error, or about one link of its chain.
#[derive(Clone, Copy, Default)]
pub struct Failure {
    pub(crate) cause: Option<Cause>,
    pub(crate) status: Option<u16>,
    /// Whether a server said that retrying may help. Every function heeds that, with or without `on`.
    pub(crate) server_allows_retry: Option<bool>,
    /// The server's time to come back, which also counts if the user retries what the server called permanent.
    pub(crate) hint: Option<Duration>,
    /// Whether the server's answer is one by which servers refuse a caller that is too fast.
    pub(crate) may_be_rate_limit: bool,
    /// Whether it is certain that nothing took effect, other than by a conflict.
    pub(crate) is_definite_refusal: bool,
    /// Whether a server forbade retrying an error that would otherwise pass.
    pub(crate) is_final: bool,
    pub(crate) strain: Option<Strain>,
    pub(crate) code: Option<Code>,
}

/// What a server called the error, for the log.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "tracing"), expect(dead_code, reason = "only the log reads some of them"))]
pub(crate) enum Code {
    SqlState([u8; 5]),
    MySql(u16),
    Sqlite(i32),
    Grpc(i32),
    Redis(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Connection,
    Timeout,
    /// Someone else had the row or the lock, and the operation did not take effect.
    Conflict,
    /// Anything else that passes.
    Transient,
    Permanent,
    /// One of our guards refused a call, so the service was never asked.
    Refusal,
}

impl Code {
    pub(crate) fn of_sqlstate(sqlstate: &str) -> Option<Self> {
        let bytes = <[u8; 5]>::try_from(sqlstate.as_bytes()).ok()?;
        bytes.iter().all(u8::is_ascii_alphanumeric).then_some(Self::SqlState(bytes))
    }
}

/// A sign of overload that the cause does not tell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strain {
    /// The service says that it is full.
    Full,
    /// The service ran out of time. That is not retried, since the work may have been done.
    Slow,
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        Self { cause: Some(cause), is_definite_refusal: cause == Cause::Refusal, ..Self::default() }
    }
}

impl Failure {
    pub(crate) fn strained_if(cause: Cause, is_strained: bool, strain: Strain) -> Self {
        Self { strain: is_strained.then_some(strain), ..cause.into() }
    }

    pub(crate) fn with_code(self, code: Option<Code>) -> Self {
        Self { code, ..self }
    }

    pub(crate) fn refused_if(self, is_definite_refusal: bool) -> Self {
        Self { is_definite_refusal, ..self }
    }

    pub(crate) fn is_conflict(&self) -> bool {
        self.cause == Some(Cause::Conflict)
    }

    /// Whether it is certain that the step which failed so has changed nothing.
    pub(crate) fn had_no_effect(&self) -> bool {
        self.is_conflict() || self.is_definite_refusal
    }

    /// After these, a database has rolled back some or all of the transaction, and may still answer COMMIT.
    pub(crate) fn spoils_transaction(&self) -> bool {
        self.is_conflict() || matches!(self.code, Some(Code::SqlState(_) | Code::MySql(_) | Code::Sqlite(_)))
    }

    /// What `Transient` makes of it.
    pub(crate) fn verdict(self) -> Option<Verdict> {
        match self.cause? {
            Cause::Refusal => None,
            Cause::Permanent => Some(Verdict::Stop),
            _ => Some(Verdict::retry_after(self.hint)),
        }
    }
}
