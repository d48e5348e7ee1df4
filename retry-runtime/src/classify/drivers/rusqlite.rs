use rusqlite::{Error, ffi};

use crate::classify::Failure;
use crate::classify::chain::{Link, downcast};
use crate::classify::codes::is_transient_sqlite;

pub(super) fn read(link: Link<'_>) -> Option<Failure> {
    // The inner error is all that shows through an `#[error(transparent)]`.
    let failure = match downcast::<Error>(link) {
        Some(Error::SqliteFailure(failure, _)) => failure,
        _ => downcast::<ffi::Error>(link)?,
    };
    #[allow(clippy::useless_conversion, reason = "it is a `NonZero` from rusqlite 0.44 on")]
    Some(Failure::transient_if(is_transient_sqlite(failure.extended_code.into())))
}
