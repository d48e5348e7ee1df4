//! A tonic channel: which of its requests can be copied, and which of its errors show that no
//! server got one.

use std::error::Error;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::{Request, Response};
use http_body::{Body, Frame};
use hyper::body::Bytes;
use retry_runtime::{CircuitOpen, LimitExceeded, TimedOut};
use tonic::{Code, Status};
use tower::{BoxError, Service};

use crate::call::call;
use crate::service::{TowerExchange, holding, kind_of};
use crate::tonic_timers::{Expired, TonicTimers};
use crate::{Repeat, Retry, RetryLayer};

/// What a gRPC server accepts by default.
const LARGEST_COPY: usize = 4 * 1024 * 1024;
/// A flag, and the length of the message.
const PREFIX: usize = 5;

/// Marks a [`RetryLayer`] as being [for a tonic channel](RetryLayer::grpc).
#[derive(Clone)]
pub struct Grpc {
    is_idempotent: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

impl fmt::Debug for Grpc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grpc").finish_non_exhaustive()
    }
}

impl RetryLayer {
    /// For a tonic channel. The closure gets a method's path, such as `/shop.Inventory/GetStock`,
    /// and says whether that method is idempotent. The extension [`Repeat`] overrules it.
    ///
    /// Any other method is a write. It is repeated only if it was never sent, if its stream was
    /// refused, or if the server's pushback asks for that. `UNAVAILABLE` is not enough, since a
    /// proxy also says that after it has delivered the request. Only a request of one message,
    /// up to 4 MiB, is ever repeated.
    ///
    /// ```
    /// let retries = retry_middleware::RetryLayer::new("inventory").grpc(|method| method.ends_with("/GetStock"));
    /// ```
    pub fn grpc(
        self,
        is_idempotent: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> RetryLayer<Grpc> {
        RetryLayer {
            rules: self.rules,
            copier: Grpc {
                is_idempotent: Arc::new(is_idempotent),
            },
        }
    }
}

impl<Inner, Answer> Service<Request<tonic::body::Body>> for Retry<Inner, Grpc>
where
    Inner: Service<
            Request<tonic::body::Body>,
            Response = Response<Answer>,
            Error: Into<BoxError>,
            Future: Send,
        > + Clone
        + Send
        + 'static,
    Answer: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<tonic::body::Body>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<tonic::body::Body>) -> Self::Future {
        if request.extensions().get::<Repeat>().is_none()
            && (self.copier.is_idempotent)(request.uri().path())
        {
            request.extensions_mut().insert(Repeat(true));
        }
        let (rules, service_number) = (self.rules.clone(), self.channel.number_for_next_request());
        let inner = TonicTimers(self.inner.clone());
        Box::pin(async move {
            let (head, body) = request.into_parts();
            // A message that is ready would seem late in a task that has spent tokio's budget.
            let body = tokio::task::unconstrained(Buffered::start_of(body)).await?;
            let whole = body
                .rest
                .is_none()
                .then(|| body.start.clone())
                .filter(|bytes| is_one_message(bytes));
            let copier = move |_: &_| {
                Some(tonic::body::Body::new(Buffered {
                    start: whole.clone()?,
                    rest: None,
                }))
            };
            let request = Request::from_parts(head, tonic::body::Body::new(body));
            let kind = kind_of(&request);
            let mut exchange = Some(TowerExchange {
                inner,
                copier,
                request,
                was_never_sent,
                service_number,
            });
            let answer = call(&rules, kind, &mut exchange).await.map_err(as_status)?;
            Ok(holding(answer).map(tonic::body::Body::new))
        })
    }
}

/// A request's body, with what was ready at once taken out of it.
struct Buffered {
    start: Bytes,
    rest: Option<tonic::body::Body>,
}

impl Buffered {
    async fn start_of(mut body: tonic::body::Body) -> Result<Self, Status> {
        let mut start = Vec::new();
        while start.len() <= PREFIX + LARGEST_COPY {
            match poll_fn(|cx| Poll::Ready(Pin::new(&mut body).poll_frame(cx))).await {
                Poll::Ready(Some(frame)) => {
                    start.extend_from_slice(&frame?.into_data().unwrap_or_default())
                }
                Poll::Ready(None) => {
                    return Ok(Self {
                        start: start.into(),
                        rest: None,
                    });
                }
                Poll::Pending => break,
            }
        }
        Ok(Self {
            start: start.into(),
            rest: Some(body),
        })
    }
}

impl Body for Buffered {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        if !self.start.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.start)))));
        }
        self.rest
            .as_mut()
            .map_or(Poll::Ready(None), |rest| Pin::new(rest).poll_frame(cx))
    }

    fn is_end_stream(&self) -> bool {
        self.start.is_empty() && self.rest.is_none()
    }
}

fn is_one_message(bytes: &[u8]) -> bool {
    let Some(([_, length @ ..], message)) = bytes.split_first_chunk::<PREFIX>() else {
        return false;
    };
    u32::from_be_bytes(*length) as usize == message.len()
}

fn was_never_sent(error: &BoxError) -> bool {
    // h2 gives a graceful GOAWAY only to the streams that the server has not begun.
    let is_refused = |h2: &h2::Error| {
        let expected = if h2.is_go_away() {
            h2::Reason::NO_ERROR
        } else {
            h2::Reason::REFUSED_STREAM
        };
        h2.is_remote() && h2.reason() == Some(expected)
    };
    std::iter::successors(Some(&**error as &(dyn Error + 'static)), |link| {
        (*link).source()
    })
    .any(|link| {
        link.is::<tonic::ConnectError>()
            || link.downcast_ref().is_some_and(hyper::Error::is_canceled)
            || link.downcast_ref().is_some_and(is_refused)
    })
}

/// tonic would call the guards' errors `UNKNOWN`.
fn as_status(error: BoxError) -> BoxError {
    let code = match () {
        () if error.is::<CircuitOpen>() => Code::Unavailable,
        () if error.is::<LimitExceeded>() => Code::ResourceExhausted,
        () if error.is::<TimedOut>() || error.is::<Expired>() => Code::DeadlineExceeded,
        () => return error,
    };
    let mut status = Status::new(code, error.to_string());
    status.set_source(Arc::from(error));
    status.into()
}
