use tokio_postgres::error::{DbError, Error};

use super::{Kind, io};
use crate::chain::{Link, downcast};
use crate::codes::is_transient_sqlstate;

pub(super) fn kind(link: Link<'_>) -> Option<Kind> {
    let by_code = |sqlstate: &str| Kind::transient_if(is_transient_sqlstate(sqlstate));
    // The inner error is all that shows through an `#[error(transparent)]`.
    if let Some(error) = downcast::<DbError>(link) {
        return Some(by_code(error.code().code()));
    }
    let error = downcast::<Error>(link)?;
    match error.code() {
        Some(sqlstate) => Some(by_code(sqlstate.code())),
        None => (error.is_closed() || io::ended_early(link)).then_some(Kind::Connection),
    }
}
