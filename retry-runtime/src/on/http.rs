use super::{Advice, Kind};
use crate::Verdict;
use crate::chain::{Link, downcast};
use crate::codes::is_transient_http;
use crate::http::HttpError;

pub(super) fn kind(link: Link<'_>) -> Option<Kind> {
    let error = downcast::<HttpError>(link)?;
    Some(if is_transient_http(error.status()) {
        Kind::Other(Verdict::retry_after(error.hint()))
    } else {
        Kind::transient_if(false)
    })
}

pub(super) fn advice(link: Link<'_>) -> Option<Advice> {
    let error = downcast::<HttpError>(link)?;
    Some(Advice { status: Some(error.status()), retries: is_transient_http(error.status()), hint: error.hint() })
}
