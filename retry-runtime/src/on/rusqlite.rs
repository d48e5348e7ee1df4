use rusqlite::{Error, ffi};

use super::Kind;
use crate::chain::{Link, downcast};
use crate::codes::is_transient_sqlite;

pub(super) fn kind(link: Link<'_>) -> Option<Kind> {
    // The inner error is all that shows through an `#[error(transparent)]`.
    let failure = match downcast::<Error>(link) {
        Some(Error::SqliteFailure(failure, _)) => failure,
        _ => downcast::<ffi::Error>(link)?,
    };
    #[allow(clippy::useless_conversion, reason = "it is a `NonZero` from rusqlite 0.44 on")]
    Some(Kind::transient_if(is_transient_sqlite(failure.extended_code.into())))
}
