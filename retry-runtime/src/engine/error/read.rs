//! Reads an error into a [`Reading`].

use super::chain::{Link, downcast, links};
use super::http::HttpError;
use super::not_ready::NotReady;
use super::own::{CircuitOpen, LimitExceeded};
use super::{clients, codes, io};
use crate::engine::reading::{Cause, Reading, Strain};
use crate::engine::span::Span;

impl Reading {
    pub(crate) fn http(error: &HttpError) -> Self {
        let (status, advice) = (error.status(), error.advice());
        let is_transient = advice.is_transient;
        Self {
            status: Some(status),
            code: None,
            server_allows_retry: Some(is_transient),
            hint: advice.hint.map(Span::new),
            may_be_rate_limit: matches!(status, 403 | 413 | 429),
            is_definite_refusal: codes::is_refusal_http(status) && !advice.may_have_taken_effect,
            is_final: !is_transient && codes::is_transient_http(status),
            strain: matches!(status, 429 | 503 | 529).then_some(Strain::Full),
            cause: Some(if is_transient {
                Cause::Transient
            } else {
                Cause::Permanent
            }),
        }
    }

    #[inline]
    pub(crate) fn of_link(link: Link<'_>) -> Option<Self> {
        match downcast::<std::io::Error>(link) {
            Some(error) => io::read(error),
            None => Self::of_other_than_io(link),
        }
    }

    fn of_other_than_io(link: Link<'_>) -> Option<Self> {
        let http = || downcast::<HttpError>(link).map(Self::http);
        let is_refusal =
            || downcast::<CircuitOpen>(link).is_some() || downcast::<LimitExceeded>(link).is_some();
        let cause = || io::cause_of_other(link).or_else(|| is_refusal().then_some(Cause::Refusal));
        let unfinished_poll = || {
            downcast::<NotReady>(link).map(|_| Self {
                server_allows_retry: Some(false),
                ..Cause::Permanent.into()
            })
        };
        http()
            .or_else(|| cause().map(Self::from))
            .or_else(unfinished_poll)
            .or_else(|| clients::read(link))
    }

    pub(crate) fn of_chain(head: Option<Link<'_>>) -> Self {
        Self::of_links(links(head), Self::of_link)
    }

    pub(crate) fn of_links<'a>(
        links: impl Iterator<Item = Link<'a>>,
        read: impl Fn(Link<'a>) -> Option<Self>,
    ) -> Self {
        let mut of_chain = Self::UNKNOWN;
        for of_link in links.filter_map(read) {
            of_chain.add_source(&of_link);
            if of_chain.has_answer_from_server() {
                break;
            }
        }
        of_chain
    }
}
