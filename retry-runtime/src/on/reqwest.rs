use super::{Advice, Kind, io};
use crate::chain::{Link, downcast, links};
use crate::codes::is_transient_http;

pub(super) fn kind(link: Link<'_>) -> Option<Kind> {
    if let Some(error) = downcast::<hyper::Error>(link) {
        let hung_up = error.is_incomplete_message() || error.is_canceled() || error.is_closed();
        return hung_up.then_some(Kind::Connection);
    }
    let error = downcast::<reqwest::Error>(link)?;
    if let Some(status) = error.status() {
        Some(Kind::transient_if(is_transient_http(status.as_u16())))
    } else if error.is_timeout() {
        Some(Kind::Timeout)
    } else {
        // `is_connect` is also true of a bad certificate, and `is_decode` of both a truncated body and bad JSON.
        (io::ended_early(link) || is_failed_lookup(error)).then_some(Kind::Connection)
    }
}

/// By its text, because `is_dns` is missing from most versions that are supported.
fn is_failed_lookup(error: &reqwest::Error) -> bool {
    error.is_connect() && links(Some(error)).any(|link| link.to_string().starts_with("dns error"))
}

/// `error_for_status` keeps the status, though not the hint.
pub(super) fn advice(link: Link<'_>) -> Option<Advice> {
    let status = downcast::<reqwest::Error>(link)?.status()?.as_u16();
    Some(Advice { status: Some(status), retries: is_transient_http(status), hint: None })
}
