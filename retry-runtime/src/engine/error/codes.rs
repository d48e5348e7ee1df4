//! Which status codes are transient, and which are definite refusals, for drivers that
//! `error_class!` does not cover.
//!
//! ```
//! use retry_runtime::{codes, retry};
//!
//! struct DriverError {
//!     sqlstate: String,
//! }
//!
//! #[retry(when = |error| codes::is_transient_sqlstate(&error.sqlstate))]
//! fn insert() -> Result<(), DriverError> {
//!     Err(DriverError { sqlstate: "23505".into() })
//! }
//!
//! assert!(insert().is_err());
//! ```

use super::{Cause, Code, Reading, Strain};

/// 408, 425, 429, and every 5xx but 501 and 505.
///
/// ```
/// # use retry_runtime::codes::is_transient_http;
/// assert!(is_transient_http(503) && !is_transient_http(404));
/// ```
#[must_use]
pub fn is_transient_http(status: u16) -> bool {
    matches!(status, 408 | 425 | 429 | 500 | 502..=504 | 506..=599)
}

/// Whether this status is a [definite refusal](crate::guide::retrying_safely#definite-refusals): any 4xx but
/// 408, 409 and 499. Servers and proxies also send those three for a request that they have begun
/// to carry out.
///
/// ```
/// # use retry_runtime::codes::is_refusal_http;
/// assert!(is_refusal_http(429) && !is_refusal_http(408) && !is_refusal_http(503));
/// ```
#[must_use]
pub fn is_refusal_http(status: u16) -> bool {
    matches!(status, 400..=407 | 410..=498)
}

/// Whether this gRPC code is a [definite refusal](crate::guide::retrying_safely#definite-refusals):
/// `INVALID_ARGUMENT`, `NOT_FOUND`, `ALREADY_EXISTS`, `PERMISSION_DENIED`, `FAILED_PRECONDITION`,
/// `OUT_OF_RANGE`, `UNIMPLEMENTED` or `UNAUTHENTICATED`. `UNAVAILABLE` is none, since a proxy also
/// sends it for a server that died after it got the request.
///
/// ```
/// # use retry_runtime::codes::is_refusal_grpc;
/// assert!(is_refusal_grpc(3) && !is_refusal_grpc(14));
/// ```
#[must_use]
pub fn is_refusal_grpc(code: i32) -> bool {
    matches!(code, 3 | 5 | 6 | 7 | 9 | 11 | 12 | 16)
}

/// A conflict (40001, 40P01, 55P03), a server that is full or starting (53300, 57P03), a lost
/// connection (08000, 08001, 08003, 08004, 08006, 25P03, 25P04, 57P01, 57P02, 57P05), or one to a
/// read-only server (25006). Never 40003 or 08007, whose outcome is unknown.
///
/// ```
/// # use retry_runtime::codes::is_transient_sqlstate;
/// assert!(is_transient_sqlstate("40001") && !is_transient_sqlstate("40003"));
/// ```
#[must_use]
pub fn is_transient_sqlstate(sqlstate: &str) -> bool {
    of_sqlstate(sqlstate) != Cause::Permanent
}

pub(crate) fn read_sqlstate(sqlstate: &str, message: &str) -> Reading {
    let failure = match sqlstate {
        // A user's cancellation has this code too.
        "57014" => Reading::strained_if(
            Cause::Permanent,
            message.contains("statement timeout"),
            Strain::Slow,
        ),
        // A migration has changed a table under a prepared statement. Nothing has run, and the
        // driver prepares it anew.
        "0A000" if message.contains("cached plan") => Cause::Conflict.into(),
        _ => Reading::strained_if(of_sqlstate(sqlstate), sqlstate == "53300", Strain::Full),
    };
    failure
        .with_code(Code::of_sqlstate(sqlstate))
        .refused_if(is_refusal(sqlstate))
}

/// Bad data, a constraint, the transaction's state, syntax or access; or a session that never
/// began.
pub(crate) fn is_refusal(sqlstate: &str) -> bool {
    ["22", "23", "25", "42", "28", "3D000", "08001", "08004", "53300", "57P03"]
        .iter()
        .any(|start| sqlstate.starts_with(start))
        // A transaction's timeout can also strike during its COMMIT.
        && sqlstate != "25P04"
}

fn of_sqlstate(sqlstate: &str) -> Cause {
    let is_among = |codes: &[&str]| codes.iter().any(|code| code.eq_ignore_ascii_case(sqlstate));
    if is_among(&["40001", "40P01", "55P03"]) {
        Cause::Conflict
    } else if is_among(&["53300", "57P03"]) {
        Cause::Transient
    } else if is_among(&[
        "08000", "08001", "08003", "08004", "08006", "25006", "25P03", "25P04", "57P01", "57P02",
        "57P05",
    ]) {
        Cause::Connection
    } else {
        Cause::Permanent
    }
}

/// `SQLITE_BUSY`, as a primary or an extended code, `SQLITE_LOCKED_SHAREDCACHE` (262) and
/// `SQLITE_PROTOCOL` (15). A plain `SQLITE_LOCKED` is a conflict within one connection, which
/// waiting does not end.
///
/// ```
/// # use retry_runtime::codes::is_transient_sqlite;
/// assert!(is_transient_sqlite(5) && is_transient_sqlite(517) && !is_transient_sqlite(6));
/// ```
#[must_use]
pub fn is_transient_sqlite(code: i32) -> bool {
    of_sqlite(code) != Cause::Permanent
}

pub(crate) fn of_sqlite(code: i32) -> Cause {
    match code {
        _ if code & 0xff == 5 => Cause::Conflict,
        262 => Cause::Conflict,
        // A lost race for WAL's locks. It is no conflict, so that a mount whose locks never work
        // opens a breaker.
        15 => Cause::Transient,
        _ => Cause::Permanent,
    }
}

/// A conflict (1020, 1205, 1213, 3572), a server that is full (1040, 1203), no connection (1053,
/// 1927, 2002, 2003, 2006, 4031), or one to a read-only server (1290, 1792, 1836).
///
/// ```
/// # use retry_runtime::codes::is_transient_mysql;
/// assert!(is_transient_mysql(1213) && !is_transient_mysql(1062));
/// ```
#[must_use]
pub fn is_transient_mysql(number: u16) -> bool {
    of_mysql(number) != Cause::Permanent
}

pub(crate) fn read_mysql(number: u16, sqlstate: &str, message: &str) -> Reading {
    let failure = match number {
        // MariaDB's and MySQL's limit on a statement's time.
        1969 | 3024 => Reading::strained_if(Cause::Permanent, true, Strain::Slow),
        // It stands for any option that forbids the statement.
        1290 if !message.contains("read-only") => Cause::Permanent.into(),
        // Too many connections, in all or for one user.
        _ => Reading::strained_if(
            of_mysql(number),
            matches!(number, 1040 | 1203 | 1226),
            Strain::Full,
        ),
    };
    // These have no SQLSTATE of their own: a session that never began, a read-only server, and a
    // check that failed.
    let is_refusal = is_refusal(sqlstate)
        || matches!(
            number,
            1040 | 1203 | 2002 | 2003 | 1290 | 1836 | 1364 | 1366 | 3819
        );
    failure
        .with_code(Some(Code::MySql(number)))
        .refused_if(is_refusal)
}

fn of_mysql(number: u16) -> Cause {
    match number {
        1020 | 1205 | 1213 | 3572 => Cause::Conflict,
        1040 | 1203 => Cause::Transient,
        1053 | 1290 | 1792 | 1836 | 1927 | 2002 | 2003 | 2006 | 4031 => Cause::Connection,
        _ => Cause::Permanent,
    }
}

/// `UNAVAILABLE` (14) and `ABORTED` (10). A call that ends in `DEADLINE_EXCEEDED` may have
/// succeeded, and `RESOURCE_EXHAUSTED` also stands for a message that is too large.
///
/// ```
/// # use retry_runtime::codes::is_transient_grpc;
/// assert!(is_transient_grpc(14) && !is_transient_grpc(4));
/// ```
#[must_use]
pub fn is_transient_grpc(code: i32) -> bool {
    matches!(code, 10 | 14)
}
