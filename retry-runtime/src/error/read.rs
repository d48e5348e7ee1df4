//! Reads an error into a [`Failure`].

use super::chain::{Link, downcast, links};
use super::{Cause, Failure, Strain, codes, drivers, io};
use crate::error::http::HttpError;
use crate::error::{CircuitOpen, LimitExceeded, NotReady};

/// Says what one link of a chain means, if it knows.
pub type Reader = fn(Link<'_>) -> Option<Failure>;

impl Failure {
    pub(super) fn http(error: &HttpError) -> Self {
        let (status, hint, is_transient) = (error.status(), error.hint(), error.is_transient());
        Self {
            status: Some(status),
            code: None,
            server_allows_retry: Some(is_transient),
            hint,
            may_be_rate_limit: matches!(status, 403 | 413 | 429),
            is_definite_refusal: codes::is_refusal_http(status) && !error.may_have_taken_effect(),
            is_final: !is_transient && codes::is_transient_http(status),
            strain: matches!(status, 429 | 503 | 529).then_some(Strain::Full),
            cause: Some(if is_transient { Cause::Transient } else { Cause::Permanent }),
        }
    }

    pub(crate) fn of_link(link: Link<'_>) -> Option<Self> {
        if let Some(error) = downcast::<std::io::Error>(link) {
            return io::cause(error).map(|cause| Self::from(cause).refused_if(io::was_never_connected(error)));
        }
        let http = || downcast::<HttpError>(link).map(Self::http);
        let is_refusal = || downcast::<CircuitOpen>(link).is_some() || downcast::<LimitExceeded>(link).is_some();
        let cause = || io::cause_of_other(link).or_else(|| is_refusal().then_some(Cause::Refusal));
        let unfinished_poll = || {
            downcast::<NotReady>(link).map(|_| Self { server_allows_retry: Some(false), ..Cause::Permanent.into() })
        };
        http().or_else(|| cause().map(Self::from)).or_else(unfinished_poll).or_else(|| drivers::read(link))
    }

    pub(crate) fn of_chain(head: Option<Link<'_>>) -> Self {
        Self::of_links(links(head), Self::of_link)
    }

    /// The outermost cause, with the outermost answer from a server.
    pub(crate) fn of_links<'a>(links: impl Iterator<Item = Link<'a>>, read: impl Fn(Link<'a>) -> Option<Self>) -> Self {
        let mut all = Self::default();
        for link in links.filter_map(read) {
            let rest = if link.server_allows_retry.is_some() { link } else { Self::default() };
            all = Self {
                cause: all.cause.or(link.cause),
                strain: all.strain.or(link.strain),
                code: all.code.or(link.code),
                is_definite_refusal: all.is_definite_refusal || link.is_definite_refusal,
                ..rest
            };
            if all.server_allows_retry.is_some() {
                break;
            }
        }
        all
    }
}
