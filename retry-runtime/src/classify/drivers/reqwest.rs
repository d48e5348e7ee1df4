use crate::classify::chain::{Link, downcast, links};
use crate::classify::{Cause, Failure, io};

pub(super) fn read(link: Link<'_>) -> Option<Failure> {
    if let Some(error) = downcast::<hyper::Error>(link) {
        let hung_up = error.is_incomplete_message() || error.is_canceled() || error.is_closed();
        return hung_up.then_some(Cause::Connection.into());
    }
    let error = downcast::<reqwest::Error>(link)?;
    if let Some(status) = error.status() {
        // `error_for_status` keeps the status, though not the hint.
        Some(Failure::http(status.as_u16(), None))
    } else if error.is_timeout() {
        Some(Cause::Timeout.into())
    } else {
        // `is_connect` is also true of a bad certificate, and `is_decode` of both a truncated body and bad JSON.
        (io::ended_early(link) || is_failed_lookup(error)).then_some(Cause::Connection.into())
    }
}

/// By its text, because `is_dns` is missing from most versions that are supported.
fn is_failed_lookup(error: &reqwest::Error) -> bool {
    error.is_connect() && links(Some(error)).any(|link| link.to_string().starts_with("dns error"))
}
