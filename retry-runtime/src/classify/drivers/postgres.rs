use tokio_postgres::error::{DbError, Error};

use crate::classify::chain::{Link, downcast};
use crate::classify::codes::is_transient_sqlstate;
use crate::classify::{Cause, Failure, io};

pub(super) fn read(link: Link<'_>) -> Option<Failure> {
    let by_code = |sqlstate: &str| Failure::transient_if(is_transient_sqlstate(sqlstate));
    // The inner error is all that shows through an `#[error(transparent)]`.
    if let Some(error) = downcast::<DbError>(link) {
        return Some(by_code(error.code().code()));
    }
    let error = downcast::<Error>(link)?;
    match error.code() {
        Some(sqlstate) => Some(by_code(sqlstate.code())),
        None => (error.is_closed() || io::ended_early(link)).then_some(Cause::Connection.into()),
    }
}
