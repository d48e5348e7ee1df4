//! The headers that an [`HttpError`](super::HttpError) keeps, and what they advise.

use std::time::Duration;

use super::api::ApiHeaders;
use super::retry_after;
use crate::engine::error::codes::is_transient_http;

#[derive(Clone)]
pub(super) struct Headers {
    pub(super) retry_after: Option<Box<str>>,
    pub(super) date: Option<Box<str>>,
    /// Set once the error is read as a web API's answer.
    pub(super) api: Option<ApiHeaders>,
    /// Every function looks for an `HttpError`. Behind this pointer, the parsers of dates and quotas
    /// are only a part of the programs that give one a header.
    read: fn(&Self, u16) -> Advice,
}

/// What a response says about a retry.
pub(crate) struct Advice {
    pub(crate) is_transient: bool,
    pub(crate) hint: Option<Duration>,
    pub(crate) may_have_taken_effect: bool,
}

impl Advice {
    pub(super) fn of_status(status: u16) -> Self {
        Self {
            is_transient: is_transient_http(status),
            hint: None,
            may_have_taken_effect: false,
        }
    }
}

impl Headers {
    pub(super) fn advice(&self, status: u16) -> Advice {
        (self.read)(self, status)
    }

    fn parse(&self, status: u16) -> Advice {
        let date = self.date.as_deref();
        let standard = self
            .retry_after
            .as_deref()
            .and_then(|value| retry_after::parse(value, date));
        let Some(api) = &self.api else {
            return Advice {
                hint: standard,
                ..Advice::of_status(status)
            };
        };
        let hint = api.hint(standard, date);
        let is_rate_limit = matches!(status, 403 | 413) && hint.is_some();
        Advice {
            is_transient: api
                .should_retry()
                .unwrap_or(is_transient_http(status) || is_rate_limit),
            hint,
            may_have_taken_effect: api.may_have_taken_effect(),
        }
    }
}

impl Default for Headers {
    fn default() -> Self {
        Self {
            retry_after: None,
            date: None,
            api: None,
            read: Self::parse,
        }
    }
}

impl PartialEq for Headers {
    fn eq(&self, other: &Self) -> bool {
        self.retry_after == other.retry_after && self.date == other.date && self.api == other.api
    }
}

impl Eq for Headers {}
