//! What the library recognized in an error, in its own words. They hold none of the error's text,
//! and so no secret.

use std::io::{self, ErrorKind};

use crate::engine::error::chain::{Link, downcast, links};
use crate::engine::error::{Cause, Code, Reading, Strain};
use crate::engine::reading::REDIS_CODES;

const GRPC_CODES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

/// `None` where the status tells.
pub(super) fn describe(reading: &Reading, chain: Option<Link<'_>>) -> Option<String> {
    let by_kind = || links(chain).filter_map(downcast).find_map(of_io);
    reading.status.is_none().then(|| {
        reading
            .code
            .map(of_code)
            .or_else(by_kind)
            .or_else(|| of_cause(reading))
    })?
}

fn of_code(code: Code) -> String {
    match code {
        Code::SqlState(bytes) => format!("SQLSTATE {}", bytes.escape_ascii()),
        Code::MySql(number) => format!("MySQL {number}"),
        Code::Sqlite(code) => format!("SQLite {code}"),
        Code::Grpc(code) => format!(
            "gRPC {}",
            GRPC_CODES.get(code as usize).unwrap_or(&"UNKNOWN")
        ),
        Code::Redis(index) => format!("Redis {}", REDIS_CODES[usize::from(index)]),
    }
}

fn of_io(error: &io::Error) -> Option<String> {
    // `Uncategorized` cannot be named.
    let is_vague =
        error.kind() == ErrorKind::Other || error.kind() == io::Error::from_raw_os_error(-1).kind();
    if is_vague {
        error.raw_os_error().map(|code| format!("os error {code}"))
    } else {
        Some(error.kind().to_string())
    }
}

fn of_cause(reading: &Reading) -> Option<String> {
    let words = match reading.cause? {
        _ if reading.strain == Some(Strain::Full) => "service full",
        Cause::Connection => "no connection",
        Cause::Timeout => "timed out",
        Cause::Conflict => "conflict",
        Cause::Refusal => "refused by a guard",
        Cause::Transient => "transient",
        Cause::Permanent => return None,
    };
    Some(words.to_owned())
}
