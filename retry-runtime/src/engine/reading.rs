//! What an error means. The module `error` reads an error into this.

#![cfg_attr(
    not(feature = "std"),
    allow(
        dead_code,
        unreachable_pub,
        reason = "only `std` has errors to recognize"
    )
)]

use core::error::Error;
use core::time::Duration;

use crate::engine::policy::Verdict;
use crate::engine::span::Span;

/// Says what one link of a chain means, if it knows.
pub type Reader = fn(&(dyn Error + 'static)) -> Option<Reading>;

/// What an error means, as [`ErrorClass::read`](crate::ErrorClass::read) tells it. The filters, the
/// guards, `commit!` and the log all go by this.
///
/// ```
/// # use retry_runtime::on::Reading;
/// let never_connected = Reading::lost_connection().without_effect();
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Reading {
    pub(crate) cause: Option<Cause>,
    pub(crate) status: Option<u16>,
    /// Whether a server said that retrying may help. Every function heeds that, with or without
    /// `on`.
    pub(crate) server_allows_retry: Option<bool>,
    /// The server's time to come back, which also counts if the user retries what the server
    /// called permanent.
    pub(crate) hint: Option<Span>,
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
#[derive(Clone, Copy, Debug)]
#[cfg_attr(
    not(feature = "tracing"),
    expect(dead_code, reason = "only the log reads some of them")
)]
pub(crate) enum Code {
    SqlState([u8; 5]),
    MySql(u16),
    Sqlite(i32),
    Grpc(i32),
    /// An index into [`REDIS_CODES`], which keeps a reading small.
    Redis(u8),
}

pub(crate) const REDIS_CODES: [&str; 8] = [
    "BUSY",
    "CLUSTERDOWN",
    "LOADING",
    "MASTERDOWN",
    "NOREPLICAS",
    "READONLY",
    "TRYAGAIN",
    "UNBLOCKED",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "public only to generated code")]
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
    pub(crate) fn of_redis(code: &str) -> Option<Self> {
        (0..)
            .zip(REDIS_CODES)
            .find(|(_, known)| *known == code)
            .map(|(index, _)| Self::Redis(index))
    }

    pub(crate) fn of_sqlstate(sqlstate: &str) -> Option<Self> {
        let bytes = <[u8; 5]>::try_from(sqlstate.as_bytes()).ok()?;
        bytes
            .iter()
            .all(u8::is_ascii_alphanumeric)
            .then_some(Self::SqlState(bytes))
    }
}

/// A sign of overload that the cause does not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Strain {
    /// The service says that it is full.
    Full,
    /// The service or the socket ran out of time, though the cause is no timeout.
    Slow,
}

#[doc(hidden)]
impl From<Cause> for Reading {
    fn from(cause: Cause) -> Self {
        Self {
            cause: Some(cause),
            is_definite_refusal: cause == Cause::Refusal,
            ..Self::UNKNOWN
        }
    }
}

impl Reading {
    /// That of an error which nothing recognizes.
    pub(crate) const UNKNOWN: Self = Self {
        cause: None,
        status: None,
        server_allows_retry: None,
        hint: None,
        may_be_rate_limit: false,
        is_definite_refusal: false,
        is_final: false,
        strain: None,
        code: None,
    };

    /// The connection was refused or has broken. It counts as a failure of the service.
    pub fn lost_connection() -> Self {
        Cause::Connection.into()
    }

    /// No answer came in time. It counts as a failure, and a limiter lowers its concurrency.
    pub fn timeout() -> Self {
        Cause::Timeout.into()
    }

    /// Someone else had the row or the lock, and nothing took effect. It counts as an answer from a
    /// healthy service.
    pub fn conflict() -> Self {
        Cause::Conflict.into()
    }

    /// The service says that it is full. It counts as a failure, and a limiter lowers its
    /// concurrency.
    pub fn overloaded() -> Self {
        Self::strained_if(Cause::Transient, true, Strain::Full)
    }

    /// Any other failure that passes.
    pub fn transient() -> Self {
        Cause::Transient.into()
    }

    /// A retry would get the same error. It counts as an answer from a healthy service.
    pub fn permanent() -> Self {
        Cause::Permanent.into()
    }

    /// Makes it a [definite refusal](crate::guide::retrying_safely#definite-refusals): the request has
    /// certainly not taken effect, so even a commit may be repeated after it.
    pub fn without_effect(self) -> Self {
        self.refused_if(true)
    }

    /// Adds the time after which the server has asked to be called again.
    pub fn retry_after(self, hint: Duration) -> Self {
        let allows_retry = self.cause != Some(Cause::Permanent);
        Self {
            hint: Some(Span::new(hint)),
            server_allows_retry: Some(allows_retry),
            ..self
        }
    }

    /// Adds what the next link of the chain means. The outermost cause stands, with the outermost
    /// answer from a server.
    pub(crate) fn add_source(&mut self, source: &Self) {
        if self.has_answer_from_server() {
            return;
        }
        let outer = core::mem::replace(self, *source);
        if outer.cause.is_some() {
            self.cause = outer.cause;
        }
        if outer.strain.is_some() {
            self.strain = outer.strain;
        }
        if outer.code.is_some() {
            self.code = outer.code;
        }
        self.is_definite_refusal |= outer.is_definite_refusal;
    }

    /// Nothing beneath a server's answer adds to it.
    pub(crate) fn has_answer_from_server(&self) -> bool {
        self.server_allows_retry.is_some()
    }

    pub(crate) fn strained_if(cause: Cause, is_strained: bool, strain: Strain) -> Self {
        Self {
            strain: is_strained.then_some(strain),
            ..cause.into()
        }
    }

    pub(crate) fn with_code(self, code: Option<Code>) -> Self {
        Self { code, ..self }
    }

    pub(crate) fn refused_if(self, is_definite_refusal: bool) -> Self {
        Self {
            is_definite_refusal,
            ..self
        }
    }

    #[inline]
    pub(crate) fn hint(&self) -> Option<Duration> {
        self.hint.map(Span::duration)
    }

    pub(crate) fn is_conflict(&self) -> bool {
        self.cause == Some(Cause::Conflict)
    }

    /// Whether it is certain that the step which failed so has changed nothing.
    pub(crate) fn had_no_effect(&self) -> bool {
        self.is_conflict() || self.is_definite_refusal
    }

    /// After these, a database has rolled back some or all of the transaction, and may still answer
    /// COMMIT.
    pub(crate) fn spoils_transaction(&self) -> bool {
        self.is_conflict()
            || matches!(
                self.code,
                Some(Code::SqlState(_) | Code::MySql(_) | Code::Sqlite(_))
            )
    }

    pub(crate) fn is_too_many_requests(&self) -> bool {
        self.status == Some(429)
    }

    /// Whether it is an HTTP status that a healthy service gives, such as 401 or 404.
    pub(crate) fn is_permanent_status(&self) -> bool {
        self.status.is_some() && self.cause == Some(Cause::Permanent) && !self.is_final
    }

    pub(crate) fn is_transient(&self) -> bool {
        !matches!(self.cause, None | Some(Cause::Permanent | Cause::Refusal))
    }

    /// What `Transient` makes of it.
    #[inline]
    pub(crate) fn verdict(&self) -> Option<Verdict> {
        match self.cause? {
            Cause::Refusal => None,
            Cause::Permanent => Some(Verdict::Stop),
            _ => Some(Verdict::retry_after(self.hint())),
        }
    }
}
