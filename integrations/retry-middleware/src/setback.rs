//! How an attempt can fail, and what the caller then gets.

use std::any::Any;
use std::error::Error;
use std::sync::LazyLock;
use std::{fmt, io};

use http::{HeaderMap, StatusCode};
use retry_runtime::http::HttpError;
use retry_runtime::on::{self, Transient};
use retry_runtime::{Verdict, codes};
use tower::BoxError;

use crate::grpc_codes::{DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, UNAVAILABLE, is_grpc_refusal};
use crate::headers::{self, GRPC_STATUS, PUSHBACK, SHOULD_RETRY, TOOK_EFFECT, grpc_code};
use crate::rules::Rules;

#[derive(Debug)]
pub(crate) enum Setback {
    /// A response that is a failure. As an error, it tells the guards its status.
    Status {
        error: StatusError,
        verdict: Verdict,
        /// `None` if it may only be the echo of an earlier try, and so is no answer.
        response: Option<Box<dyn Any + Send>>,
    },
    Failed(BoxError),
    /// No server got the request.
    Unsent(BoxError),
    /// The service is not ready, and never will be.
    Broken(BoxError),
}

/// Whether the rules for statuses need not be asked.
#[inline]
pub(crate) fn is_plain_success(status: StatusCode) -> bool {
    status.as_u16() < 400
}

/// In HTTP and, as far as the head tells, in gRPC.
pub(crate) fn is_success((status, headers): (StatusCode, &mut HeaderMap)) -> bool {
    is_plain_success(status) && (!headers.contains_key(GRPC_STATUS) || grpc_code(headers) == 0)
}

impl Setback {
    pub(crate) fn used_up() -> Self {
        Self::Broken("the request's body is used up".into())
    }

    /// `None` if the response is the answer.
    #[inline]
    pub(crate) fn of_head(
        rules: &Rules,
        status: StatusCode,
        headers: &mut HeaderMap,
        has_grpc_status: bool,
    ) -> Option<(StatusError, Verdict)> {
        if rules.when.is_none() && is_plain_success(status) && !has_grpc_status {
            return None;
        }
        Self::by_rules(rules, status, headers)
    }

    fn by_rules(
        rules: &Rules,
        status: StatusCode,
        headers: &mut HeaderMap,
    ) -> Option<(StatusError, Verdict)> {
        let mut head = http::Response::new(());
        (*head.status_mut(), *head.headers_mut()) = (status, std::mem::take(headers));
        let asked = rules.when.as_ref().map(|when| when(&head));
        *headers = head.into_parts().0.headers;

        let error = StatusError::read(status, headers);
        let took_effect = headers.contains_key(TOOK_EFFECT) && !is_success((status, headers));
        match asked.unwrap_or_else(|| error.verdict(headers)) {
            _ if took_effect => Some((error, Verdict::Stop)),
            Verdict::Stop => {
                (asked.is_none() && error.is_failure()).then_some((error, Verdict::Stop))
            }
            verdict => Some((error, verdict)),
        }
    }

    #[cold]
    pub(crate) fn into_result<Response: 'static>(self) -> Result<Response, BoxError> {
        match self {
            Self::Status {
                response: None,
                error,
                ..
            } => Err(Echo(error).into()),
            Self::Status {
                response: Some(response),
                error,
                ..
            } => response
                .downcast()
                .map(|response| *response)
                .map_err(|_| error.into()),
            Self::Failed(error) | Self::Unsent(error) | Self::Broken(error) => Err(error),
        }
    }

    fn inner(&self) -> &(dyn Error + 'static) {
        match self {
            Self::Status { error, .. } => error,
            Self::Failed(error) | Self::Unsent(error) | Self::Broken(error) => &**error,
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

/// A refusal that may only be the echo of an earlier try, and so is no answer.
struct Echo(StatusError);

impl fmt::Debug for Echo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), f)
    }
}

impl Error for Echo {
    /// A transient status tells the callers that the trouble will pass. Any other would pass for
    /// the answer.
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.is_failure().then_some(&self.0.http)
    }
}

impl fmt::Display for Echo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the request may have taken effect: a try got no clear answer, and another then got {}",
            self.0
        )
    }
}

/// The head of a response. That of gRPC is read as the HTTP response which means the same.
#[derive(Debug)]
pub(crate) struct StatusError {
    http: HttpError,
    grpc_code: Option<u8>,
}

impl StatusError {
    fn read(status: StatusCode, headers: &HeaderMap) -> Self {
        if status != StatusCode::OK || !headers.contains_key(GRPC_STATUS) {
            return headers
                .iter()
                .fold(HttpError::new(status.as_u16()), |error, (name, value)| {
                    error.header(name, value)
                })
                .into();
        }
        let (code, pushback) = (grpc_code(headers), headers.get(PUSHBACK));
        let http = HttpError::new(match code {
            0 => 200,
            UNAVAILABLE => 503,
            RESOURCE_EXHAUSTED if pushback.is_some() => 429,
            _ if is_grpc_refusal(code) => 400,
            DEADLINE_EXCEEDED => 504,
            _ => 500,
        });
        let http = match headers::pushback_millis(headers) {
            Some(millis) => http.header("retry-after-ms", millis),
            None if pushback.is_some() => http.header(SHOULD_RETRY, "false"),
            None => http,
        };
        Self {
            http,
            grpc_code: Some(code),
        }
    }

    fn verdict(&self, headers: &HeaderMap) -> Verdict {
        let is_retried = |code| {
            code == UNAVAILABLE || code == RESOURCE_EXHAUSTED && headers.contains_key(PUSHBACK)
        };
        if self.grpc_code.is_none_or(is_retried) {
            on::verdict::<Transient>(&self.http)
        } else {
            Verdict::Stop
        }
    }

    /// Also if the server says not to retry it.
    fn is_failure(&self) -> bool {
        codes::is_transient_http(self.http.status())
    }
}

impl From<HttpError> for StatusError {
    fn from(http: HttpError) -> Self {
        Self {
            http,
            grpc_code: None,
        }
    }
}

impl Error for StatusError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        // A status that is not retried would count as an answer, and a timeout does not.
        static TIMEOUT: LazyLock<io::Error> = LazyLock::new(|| io::ErrorKind::TimedOut.into());
        if self.grpc_code == Some(DEADLINE_EXCEEDED) {
            Some(&*TIMEOUT)
        } else {
            Some(&self.http)
        }
    }
}

impl fmt::Display for StatusError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.grpc_code {
            Some(code) => write!(f, "gRPC status {code}"),
            None => self.http.fmt(f),
        }
    }
}
