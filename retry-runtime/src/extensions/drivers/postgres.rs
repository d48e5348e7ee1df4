use std::io::{self, ErrorKind};

use super::shorthand::is;
use crate::engine::error::chain::{Link, downcast};
use crate::engine::error::io::ended_early;
use crate::engine::error::text::text_of;
use crate::engine::error::{Cause, Code, Reading, Strain, codes};

#[doc(hidden)]
#[macro_export]
macro_rules! __read_tokio_postgres {
    ($($driver:tt)*) => {{
        use $crate::__reading;
        use $($driver)* as __driver;
        fn read(link: __reading::Link<'_>) -> ::core::option::Option<__reading::Reading> {
            let by_server = |error: &__driver::error::DbError| {
                __reading::postgres_server(error.code().code(), error.severity() == "FATAL", error.message())
            };
            // The inner error is all that shows through an `#[error(transparent)]`.
            if let Some(error) = __reading::downcast(link) {
                return by_server(error);
            }
            let error = __reading::downcast::<__driver::Error>(link)?;
            match link.source().and_then(__reading::downcast) {
                Some(error) => by_server(error),
                None => __reading::postgres_client(error, error.is_closed()),
            }
        }
        read as __reading::Reader
    }};
}

/// What PgBouncer says, somewhere in its text, of a client or a setting that it will never accept.
const BOUNCER_REFUSALS: &[&str] = &[
    "authentication failed",
    "bouncer config error",
    "login rejected",
    "no authentication method",
    "no such ",
    "SSL required",
    "transaction blocks not allowed",
    "unsupported startup parameter",
];

pub fn postgres_server(sqlstate: &str, is_fatal: bool, message: &str) -> Option<Reading> {
    // PgBouncer has this one code for being full, for a server that is down, and for what it
    // refuses.
    if sqlstate == "08P01"
        && is_fatal
        && !BOUNCER_REFUSALS.iter().any(|part| message.contains(part))
    {
        let is_full =
            message.starts_with("no more connections allowed") || message == "query_wait_timeout";
        let cause = if is_full {
            Cause::Transient
        } else {
            Cause::Connection
        };
        return Some(
            Reading::strained_if(cause, is_full, Strain::Full)
                .with_code(Code::of_sqlstate(sqlstate)),
        );
    }
    Some(codes::read_sqlstate(sqlstate, message))
}

/// The kind of a tokio-postgres error is private, and only shows in its text.
pub fn postgres_client(error: Link<'_>, is_closed: bool) -> Option<Reading> {
    let is_kind = |text: &str| text_of(error).starts_with(text);
    let is_absent = match error.source().map(downcast::<io::Error>) {
        None if is_kind("timeout waiting for server") => return is(Cause::Timeout),
        // A stopped server has no Unix socket. The other is `target_session_attrs`, with no such
        // server yet.
        Some(Some(io)) => {
            let is_no_primary =
                io.kind() == ErrorKind::PermissionDenied && io.raw_os_error().is_none();
            (io.kind() == ErrorKind::NotFound || is_no_primary)
                && is_kind("error connecting to server")
        }
        _ => false,
    };
    (is_closed || is_absent || ended_early(error)).then_some(Cause::Connection.into())
}
