use sqlx_core::error::{DatabaseError, Error};

use crate::classify::chain::{Link, downcast};
use crate::classify::codes::{is_transient_mysql, is_transient_sqlite, is_transient_sqlstate};
use crate::classify::{Cause, Failure, io};

pub(super) fn read(link: Link<'_>) -> Option<Failure> {
    // The inner error is all that shows through an `#[error(transparent)]`.
    if let Some(error) = link.downcast_ref::<Box<dyn DatabaseError>>() {
        return Some(Failure::transient_if(is_transient(&**error)));
    }
    match downcast::<Error>(link)? {
        Error::Database(error) => Some(Failure::transient_if(is_transient(&**error))),
        Error::PoolTimedOut => Some(Cause::Timeout.into()),
        Error::Io(error) if io::ended_early(error) => Some(Cause::Connection.into()),
        _ => None,
    }
}

/// Tells the databases apart by the shape of their codes, so that none of sqlx's drivers has to be built.
fn is_transient(error: &dyn DatabaseError) -> bool {
    let code = error.code().unwrap_or_default();
    if let Some(number) = mysql_number(error, &code) {
        is_transient_mysql(number)
    } else if code.len() == 5 {
        is_transient_sqlstate(&code)
    } else {
        code.parse().is_ok_and(is_transient_sqlite)
    }
}

/// MySQL's errors print as `1205 (HY000): message`, or as `1040: message` before the handshake.
fn mysql_number(error: &dyn DatabaseError, sqlstate: &str) -> Option<u16> {
    let text = error.to_string();
    let prefix = text.strip_suffix(error.message())?.strip_suffix(": ")?;
    prefix.strip_suffix(&format!(" ({sqlstate})")).unwrap_or(prefix).parse().ok()
}
