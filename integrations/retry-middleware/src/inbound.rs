//! The server's side: takes a caller's deadline and its count of attempts, and tells it when not to
//! retry.

use std::pin::Pin;
use std::task::{Context, Poll};

use http::{HeaderValue, Method, Request, Response, Uri};
use retry_runtime::call;
use tower::{Layer, Service};

use crate::headers::{self, ENVOY_STOP, GRPC_STATUS, PUSHBACK, SHOULD_RETRY, TOOK_EFFECT};

/// A layer for axum, tonic or hyper that makes each handler a part of its caller's attempt.
///
/// The `#[retry]` functions and the [`RetryLayer`](crate::RetryLayer)s in the handler heed the
/// caller's deadline, and make one attempt if the request is itself a retry. An error response says
/// not to retry if something in the handler has committed, or is in doubt. The handler is never
/// dropped for the deadline.
///
/// ```
/// use axum::{Router, routing::get};
///
/// let app: Router = Router::new().route("/", get(async || "hello")).layer(retry_middleware::InboundLayer::new());
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct InboundLayer {
    leaves_retries_to_inner: bool,
}

impl InboundLayer {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// An error response also says not to retry if a call in the handler gave up. Then only the
    /// service next to a failure retries.
    pub fn nested_inner(self) -> Self {
        Self {
            leaves_retries_to_inner: true,
        }
    }

    fn advise<Body>(self, inbound: &call::Inbound, response: &mut Response<Body>) {
        let is_grpc_error =
            headers::text(response.headers(), GRPC_STATUS).is_some_and(|code| code != "0");
        let (name, stop) = match is_grpc_error {
            true => (PUSHBACK, HeaderValue::from_static("-1")),
            false if response.status().as_u16() >= 400 => {
                (SHOULD_RETRY, HeaderValue::from_static("false"))
            }
            // Its error may yet come in the trailers, which this layer does not see.
            false if headers::is_grpc(response.headers()) && inbound.may_have_taken_effect() => {
                response
                    .headers_mut()
                    .insert(TOOK_EFFECT, HeaderValue::from_static("true"));
                return;
            }
            false => return,
        };
        if inbound.may_have_taken_effect() {
            response.headers_mut().insert(name, stop);
            for name in [TOOK_EFFECT, ENVOY_STOP] {
                response
                    .headers_mut()
                    .insert(name, HeaderValue::from_static("true"));
            }
        } else if self.leaves_retries_to_inner && inbound.has_given_up() {
            response.headers_mut().entry(name).or_insert(stop);
        }
    }
}

impl<Handler> Layer<Handler> for InboundLayer {
    type Service = Inbound<Handler>;

    fn layer(&self, handler: Handler) -> Inbound<Handler> {
        Inbound {
            handler,
            layer: *self,
        }
    }
}

/// The service that [`InboundLayer`] makes.
#[derive(Clone, Debug)]
pub struct Inbound<Handler> {
    handler: Handler,
    layer: InboundLayer,
}

impl<Handler, Body, Answer> Service<Request<Body>> for Inbound<Handler>
where
    Handler: Service<Request<Body>, Response = Response<Answer>, Future: Send + 'static>,
{
    type Response = Response<Answer>;
    type Error = Handler::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Answer>, Handler::Error>> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Handler::Error>> {
        self.handler.poll_ready(cx)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let inbound = call::Inbound::new(
            headers::time_left(request.headers()),
            headers::is_retry(request.headers()),
        );
        let layer = self.layer;
        let unanswered = Some((request.method().clone(), request.uri().clone()));
        let mut exchange = Handling {
            inbound,
            unanswered,
        };
        let handling = exchange
            .inbound
            .context()
            .run(|| self.handler.call(request));
        Box::pin(async move {
            let mut response = exchange.inbound.context().scope(handling).await?;
            exchange.unanswered = None;
            layer.advise(&exchange.inbound, &mut response);
            Ok(response)
        })
    }
}

/// A request whose handler is running. If that ends without a response after a commit, the caller
/// never learns of the commit, so the log has to.
struct Handling {
    inbound: call::Inbound,
    unanswered: Option<(Method, Uri)>,
}

impl Drop for Handling {
    fn drop(&mut self) {
        let Some((method, uri)) = &self.unanswered else {
            return;
        };
        if self.inbound.may_have_taken_effect() {
            // The query is left out, since it may hold a secret.
            tracing::warn!(
                target: "retry_runtime",
                event = "unanswered_commit",
                method = method.as_str(),
                path = uri.path(),
                "a handler that may have committed has ended without a response"
            );
        }
    }
}

#[cfg(feature = "tonic")]
impl<Handler: tonic::server::NamedService> tonic::server::NamedService for Inbound<Handler> {
    const NAME: &'static str = Handler::NAME;
}
