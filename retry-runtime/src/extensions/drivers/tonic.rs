use std::io::{self, ErrorKind};
use std::time::Duration;

use crate::engine::error::chain::{Link, downcast, links};
use crate::engine::error::io::ended_early;
use crate::engine::error::{
    Cause, CircuitOpen, Code, LimitExceeded, Reading, Strain, TimedOut, codes,
};
use crate::engine::policy::Verdict;
use crate::engine::span::Span;

#[doc(hidden)]
#[macro_export]
macro_rules! __read_tonic {
    ($($driver:tt)*) => {{
        $crate::__needs_hyper!("tonic");
        use $crate::__reading;
        use $($driver)* as __driver;
        fn read(link: __reading::Link<'_>) -> ::core::option::Option<__reading::Reading> {
            let status = __reading::downcast::<__driver::Status>(link)?;
            let pushback = status.metadata().get("grpc-retry-pushback-ms").map(|value| value.to_str().unwrap_or_default());
            __reading::grpc(status, status.code() as i32, status.message(), pushback)
        }
        read as __reading::Reader
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __convert_to_tonic {
    ($class:ident, $($driver:tt)*) => {
        impl $crate::private::Converts<$($driver)*::Status> for $class {
            fn convert(cause: ::std::io::Error) -> $($driver)*::Status {
                let code = $($driver)*::Code::from($crate::__reading::grpc_code_of_own(&cause));
                let mut status = $($driver)*::Status::new(code, cause.to_string());
                status.set_source(::std::sync::Arc::new(cause));
                status
            }
        }
    };
}

const CANCELLED: i32 = 1;
const UNKNOWN: i32 = 2;
const DEADLINE_EXCEEDED: i32 = 4;
const RESOURCE_EXHAUSTED: i32 = 8;
const ABORTED: i32 = 10;
const INTERNAL: i32 = 13;
const UNAVAILABLE: i32 = 14;

/// What tonic says, with no source, of a stream that ended before its status came.
const CUT_SHORT: &[&str] = &[
    "Unexpected EOF decoding stream",
    "protocol error: missing grpc-status trailer",
];

/// The code for one of the library's own errors.
pub fn grpc_code_of_own(cause: &io::Error) -> i32 {
    match cause.get_ref() {
        Some(own) if own.is::<CircuitOpen>() => UNAVAILABLE,
        Some(own) if own.is::<LimitExceeded>() => RESOURCE_EXHAUSTED,
        _ => DEADLINE_EXCEEDED,
    }
}

pub fn grpc(status: Link<'_>, code: i32, message: &str, pushback: Option<&str>) -> Option<Reading> {
    // No server sent such a status, and its source tells what it means.
    if links(Some(status))
        .any(|link| link.is::<CircuitOpen>() || link.is::<LimitExceeded>() || link.is::<TimedOut>())
    {
        return None;
    }
    let pushback = pushback.map(read_pushback);
    let cause = match code {
        _ if pushback == Some(Verdict::Stop) => Some(Cause::Permanent),
        // From the client's own timer, or from the server's for the same deadline.
        CANCELLED if message == "Timeout expired" => Some(Cause::Timeout),
        UNKNOWN | INTERNAL if CUT_SHORT.iter().any(|text| message.starts_with(text)) => {
            Some(Cause::Connection)
        }
        INTERNAL if is_proxys_page(message, &["429", "502", "503", "504"]) => {
            Some(Cause::Transient)
        }
        // A tonic server's load shedding.
        RESOURCE_EXHAUSTED if message.starts_with("Too many active requests") => {
            Some(Cause::Transient)
        }
        // tonic wraps a broken connection in any of these, by its version and features, with the
        // cause as the source.
        UNKNOWN | INTERNAL | CANCELLED if status.source().is_some() => {
            ended_early(status).then_some(Cause::Connection)
        }
        RESOURCE_EXHAUSTED if status.source().is_some() && pushback.is_none() => None,
        UNAVAILABLE if is_refused_by_tls(status) => Some(Cause::Permanent),
        UNAVAILABLE => Some(Cause::Transient),
        ABORTED => Some(Cause::Conflict),
        // A time to come back tells a quota from a message that is too large.
        RESOURCE_EXHAUSTED if pushback.is_some() => Some(Cause::Transient),
        _ => Some(Cause::Permanent),
    };
    let (server_allows_retry, hint) = (
        pushback.map(Verdict::retries),
        pushback.and_then(Verdict::hint).map(Span::new),
    );
    let strain = match code {
        DEADLINE_EXCEEDED => Some(Strain::Slow),
        UNAVAILABLE | RESOURCE_EXHAUSTED => Some(Strain::Full),
        INTERNAL => is_proxys_page(message, &["429", "503"]).then_some(Strain::Full),
        _ => None,
    };
    // Without a time to come back, `RESOURCE_EXHAUSTED` may stand for a reply that is too large.
    let is_definite_refusal = match pushback {
        // `InboundLayer` says this after a commit.
        Some(Verdict::Stop) => false,
        _ => codes::is_refusal_grpc(code) || code == RESOURCE_EXHAUSTED && pushback.is_some(),
    };
    let is_final = pushback == Some(Verdict::Stop) && code == UNAVAILABLE;
    let (may_be_rate_limit, code) = (
        code == RESOURCE_EXHAUSTED,
        cause
            .filter(|cause| !matches!(cause, Cause::Connection | Cause::Timeout))
            .map(|_| Code::Grpc(code)),
    );
    Some(Reading {
        cause,
        status: None,
        server_allows_retry,
        hint,
        strain,
        code,
        may_be_rate_limit,
        is_definite_refusal,
        is_final,
    })
}

/// With no body, tonic calls these statuses `UNAVAILABLE`. With one, it fails to decode that first.
fn is_proxys_page(message: &str, statuses: &[&str]) -> bool {
    let status = message
        .split_once("while receiving response with status: ")
        .map(|(_, status)| status);
    status.is_some_and(|status| statuses.iter().any(|wanted| status.starts_with(wanted)))
}

/// A value that is negative or no 32-bit number means "do not retry".
fn read_pushback(text: &str) -> Verdict {
    let millis = text
        .trim()
        .parse::<i32>()
        .ok()
        .and_then(|millis| u64::try_from(millis).ok());
    millis.map_or(Verdict::Stop, |millis| {
        Verdict::RetryAfter(Duration::from_millis(millis))
    })
}

/// tonic calls every failure to connect `UNAVAILABLE`, a bad certificate too.
fn is_refused_by_tls(status: Link<'_>) -> bool {
    links(Some(status))
        .filter_map(downcast::<io::Error>)
        .any(|error| error.kind() == ErrorKind::InvalidData)
}
