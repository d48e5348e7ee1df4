//! How an attempt can fail, and what the caller then gets.

use std::any::Any;
use std::error::Error;
use std::fmt;

use http::{HeaderMap, StatusCode};
use retry_runtime::Verdict;
use retry_runtime::http::{CheckStatus, HttpError};
use retry_runtime::on::{self, Transient};
use tower::BoxError;

use crate::layer::Rules;

#[derive(Debug)]
pub(crate) enum Setback {
    /// A response that is worth a retry. As an error, it is dropped before the wait, and tells the guards its status.
    Status {
        error: HttpError,
        verdict: Verdict,
        /// `None` if it may only be the echo of an earlier try, and so is no answer.
        response: Option<Box<dyn Any + Send>>,
    },
    Failed(BoxError),
    /// The service is not ready, and never will be.
    Broken(BoxError),
}

/// Whether the rules for statuses need not be asked.
#[inline]
pub(crate) fn is_plain_success(status: StatusCode) -> bool {
    status.as_u16() < 400
}

impl Setback {
    pub(crate) fn used_up() -> Self {
        Self::Broken("the request's body is used up".into())
    }

    /// `None` if the response is the answer.
    pub(crate) fn of_head(rules: &Rules, status: StatusCode, headers: &mut HeaderMap) -> Option<(HttpError, Verdict)> {
        if rules.when.is_none() && is_plain_success(status) {
            return None;
        }
        let mut head = http::Response::new(());
        (*head.status_mut(), *head.headers_mut()) = (status, std::mem::take(headers));
        let asked = rules.when.as_ref().map(|when| when(&head));
        let error = (asked != Some(Verdict::Stop)).then(|| {
            let retry_after = head.headers().get(http::header::RETRY_AFTER).map_or(&[][..], |value| value.as_bytes());
            head.clone()
                .check_status()
                .err()
                .unwrap_or_else(|| HttpError::new(status.as_u16()).header("retry-after", retry_after))
        });
        *headers = head.into_parts().0.headers;
        let error = error?;
        let verdict = asked.unwrap_or_else(|| on::verdict::<Transient>(&error));
        (verdict != Verdict::Stop).then_some((error, verdict))
    }

    #[cold]
    pub(crate) fn into_result<Response: 'static>(self) -> Result<Response, BoxError> {
        match self {
            Self::Status { response: None, error, .. } => Err(format!(
                "the request may have taken effect: a try got no clear answer, and another then got {error}"
            )
            .into()),
            Self::Status { response: Some(response), error, .. } => {
                response.downcast().map(|response| *response).map_err(|_| error.into())
            }
            Self::Failed(error) | Self::Broken(error) => Err(error),
        }
    }

    fn inner(&self) -> &(dyn Error + 'static) {
        match self {
            Self::Status { error, .. } => error,
            Self::Failed(error) | Self::Broken(error) => &**error,
        }
    }
}

impl Error for Setback {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.inner())
    }
}

impl fmt::Display for Setback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.inner(), f)
    }
}
