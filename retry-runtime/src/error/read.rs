//! Reads an error into a [`Failure`].

use super::chain::{Link, downcast, links};
use super::{Cause, Failure, Strain, drivers, io};
use crate::error::http::HttpError;
use crate::error::{CircuitOpen, LimitExceeded};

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
            strain: matches!(status, 429 | 503 | 529).then_some(Strain::Full),
            cause: Some(if is_transient { Cause::Transient } else { Cause::Permanent }),
        }
    }

    pub(crate) fn of_link(link: Link<'_>) -> Option<Self> {
        let http = || downcast::<HttpError>(link).map(Self::http);
        let is_refusal = || downcast::<CircuitOpen>(link).is_some() || downcast::<LimitExceeded>(link).is_some();
        let refusal = || is_refusal().then_some(Cause::Refusal);
        io::cause(link).or_else(refusal).map(Self::from).or_else(http).or_else(|| drivers::read(link))
    }

    pub(crate) fn of_chain(head: Option<Link<'_>>) -> Self {
        Self::of_links(links(head), Self::of_link)
    }

    /// The outermost cause, with the outermost answer from a server.
    pub(crate) fn of_links<'a>(links: impl Iterator<Item = Link<'a>>, read: Reader) -> Self {
        let (mut cause, mut strain, mut code) = (None, None, None);
        let mut known = links
            .filter_map(read)
            .inspect(|link| (cause, strain, code) = (cause.or(link.cause), strain.or(link.strain), code.or(link.code)));
        let answer = known.find(|link| link.server_allows_retry.is_some()).unwrap_or_default();
        Self { cause, strain, code, ..answer }
    }
}
