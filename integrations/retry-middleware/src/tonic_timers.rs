//! `grpc-timeout` starts timers in a tonic channel and in a tonic server, and both end the call as
//! `CANCELLED`. That would pass for an answer, so it is turned into the timeout that it is.

use std::error::Error;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io};

use http::Response;
use tonic::{Code, Status, TimeoutExpired};
use tower::{BoxError, Service};

use crate::grpc_codes::DEADLINE_EXCEEDED;
use crate::headers::GRPC_STATUS;

#[derive(Clone)]
pub(crate) struct TonicTimers<Inner>(pub(crate) Inner);

impl<Inner, Request, Answer> Service<Request> for TonicTimers<Inner>
where
    Inner: Service<Request, Response = Response<Answer>, Error: Into<BoxError>>,
{
    type Response = Response<Answer>;
    type Error = BoxError;
    type Future = Answering<Inner::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.0.poll_ready(cx).map_err(Into::into)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        Answering {
            answer: self.0.call(request),
        }
    }
}

pin_project_lite::pin_project! {
    pub(crate) struct Answering<F> {
        #[pin]
        answer: F,
    }
}

impl<F, Answer, E> Future for Answering<F>
where
    F: Future<Output = Result<Response<Answer>, E>>,
    E: Into<BoxError>,
{
    type Output = Result<Response<Answer>, BoxError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let answer = self.project().answer.poll(cx);
        answer
            .map_ok(mend_servers_timeout)
            .map_err(|error| mend_channels_timeout(error.into()))
    }
}

fn mend_servers_timeout<Answer>(mut response: Response<Answer>) -> Response<Answer> {
    let is_timeout = |status: Status| {
        status.code() == Code::Cancelled && status.message() == TimeoutExpired(()).to_string()
    };
    if Status::from_header_map(response.headers()).is_some_and(is_timeout) {
        response
            .headers_mut()
            .insert(GRPC_STATUS, u16::from(DEADLINE_EXCEEDED).into());
    }
    response
}

fn mend_channels_timeout(error: BoxError) -> BoxError {
    let mut links = std::iter::successors(Some(&*error as &(dyn Error + 'static)), |link| {
        (*link).source()
    });
    if links.any(|link| link.is::<TimeoutExpired>()) {
        Expired(io::ErrorKind::TimedOut.into()).into()
    } else {
        error
    }
}

/// The channel's timer went off. Its source tells the guards that this is a timeout.
#[derive(Debug)]
pub(crate) struct Expired(io::Error);

impl fmt::Display for Expired {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the request's time has run out")
    }
}

impl Error for Expired {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}
