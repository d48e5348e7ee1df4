use std::any::Any;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::{Extensions, HeaderMap, Request, Response, StatusCode};
use tower::{BoxError, Layer, Service};

use crate::body::{Draining, drain};
use crate::call::{Exchange, Sent, call};
use crate::channel_id::ChannelId;
use crate::headers::{self, Propagated};
use crate::held::Held;
use crate::repeats::Kind;
use crate::rules::OwnTime;
use crate::rules::Rules;
use crate::setback::Setback;
use crate::{CloneBody, CopyBody, ResponseBody, RetryLayer};

/// The service that [`RetryLayer`] makes.
///
/// ```
/// # use retry_middleware::{Retry, RetryLayer};
/// fn with_retries<Client>(client: Client) -> Retry<Client> {
///     tower::Layer::layer(&RetryLayer::new("api"), client)
/// }
/// ```
#[derive(Clone)]
pub struct Retry<Inner, Copier = CloneBody> {
    pub(crate) inner: Inner,
    pub(crate) rules: Arc<Rules>,
    pub(crate) copier: Copier,
    pub(crate) channel: Arc<ChannelId>,
}

impl<Inner: fmt::Debug, Copier> fmt::Debug for Retry<Inner, Copier> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retry")
            .field("inner", &self.inner)
            .field("name", &self.rules.name)
            .finish_non_exhaustive()
    }
}

impl<Inner, Copier: Clone> Layer<Inner> for RetryLayer<Copier> {
    type Service = Retry<Inner, Copier>;

    fn layer(&self, inner: Inner) -> Self::Service {
        Retry {
            channel: Arc::new(ChannelId::new(self.rules.name)),
            inner,
            rules: self.rules.clone(),
            copier: self.copier.clone(),
        }
    }
}

impl<Inner, Copier, Body, Answer> Service<Request<Body>> for Retry<Inner, Copier>
where
    Inner: Service<Request<Body>, Response = Response<Answer>, Error: Into<BoxError>, Future: Send>
        + Clone
        + Send
        + 'static,
    Copier: CopyBody<Body> + Clone + Send + 'static,
    Body: Send + 'static,
    Answer: Send + 'static,
{
    type Response = Response<ResponseBody<Answer>>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    /// Each attempt makes a clone of the inner service ready instead.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        // Any service but hyper's own client may have sent the request, and then failed to connect
        // for something else. That client is known by name, since its types would tie this
        // crate to one version.
        let was_never_sent = |error: &BoxError| {
            std::any::type_name::<Inner>()
                .starts_with("hyper_util::client::legacy::client::Client<")
                && error.to_string() == "client error (Connect)"
        };
        let (rules, inner, copier) = (self.rules.clone(), self.inner.clone(), self.copier.clone());
        let kind = kind_of(&request);
        let mut exchange = Some(TowerExchange {
            inner,
            copier,
            request,
            was_never_sent,
            service_number: self.channel.number_for_next_request(),
        });
        Box::pin(async move { call(&rules, kind, &mut exchange).await.map(holding) })
    }
}

pub(crate) fn kind_of<Body>(request: &Request<Body>) -> Kind {
    Kind::of(
        request.method(),
        request.headers(),
        request.extensions().get(),
    )
}

#[inline]
pub(crate) fn holding<Answer>(
    (response, held): (Response<Answer>, Held),
) -> Response<ResponseBody<Answer>> {
    response.map(|body| ResponseBody::new(body, held))
}

pub(crate) struct TowerExchange<Inner, Copier, Body> {
    pub(crate) inner: Inner,
    pub(crate) copier: Copier,
    pub(crate) request: Request<Body>,
    pub(crate) was_never_sent: fn(&BoxError) -> bool,
    pub(crate) service_number: u64,
}

impl<Inner, Copier: CopyBody<Body>, Body> TowerExchange<Inner, Copier, Body> {
    #[inline]
    fn copy_request(&self) -> Option<Request<Body>> {
        let mut request = Request::new(self.copier.copy_body(self.request.body())?);
        *request.method_mut() = self.request.method().clone();
        *request.uri_mut() = self.request.uri().clone();
        *request.version_mut() = self.request.version();
        *request.headers_mut() = self.request.headers().clone();
        *request.extensions_mut() = self.request.extensions().clone();
        Some(request)
    }
}

impl<Inner, Copier, Body, Answer> Exchange for TowerExchange<Inner, Copier, Body>
where
    Inner: Service<Request<Body>, Response = Response<Answer>, Error: Into<BoxError>, Future: Send>
        + Clone
        + Send,
    Copier: CopyBody<Body> + Clone + Send,
    Body: Send,
    Answer: Send + 'static,
{
    type Response = Response<Answer>;

    fn copy(&self) -> Option<Self> {
        Some(Self {
            request: self.copy_request()?,
            inner: self.inner.clone(),
            copier: self.copier.clone(),
            ..*self
        })
    }

    async fn send(
        exchange: &mut Option<Self>,
        keeps_original: bool,
        propagated: Propagated,
    ) -> Sent<Self> {
        let original = exchange.as_mut().ok_or_else(Setback::used_up)?;
        let was_never_sent = original.was_never_sent;
        let answer = {
            let mut inner = original.inner.clone();
            poll_fn(|cx| {
                inner
                    .poll_ready(cx)
                    .map_err(|error| Setback::Broken(error.into()))
            })
            .await?;
            let mut request = match keeps_original.then(|| original.copy_request()).flatten() {
                Some(copy) => copy,
                None => exchange.take().ok_or_else(Setback::used_up)?.request,
            };
            propagated.write(request.headers_mut());
            inner.call(request)
        };
        let failed = |error| {
            if was_never_sent(&error) {
                Setback::Unsent(error)
            } else {
                Setback::Failed(error)
            }
        };
        answer.await.map_err(|error| failed(error.into()))
    }

    /// The body need not be an `http_body::Body`, so only hyper's is read.
    fn drain(response: Response<Answer>) -> Option<Draining> {
        let body: Box<dyn Any> = Box::new(response.into_body());
        Some(drain(*body.downcast::<hyper::body::Incoming>().ok()?))
    }

    fn own_time(&self) -> OwnTime {
        headers::grpc_timeout(self.request.headers()).map_or(OwnTime::None, OwnTime::ForAll)
    }

    fn head(response: &mut Response<Answer>) -> (StatusCode, &mut HeaderMap) {
        (response.status(), response.headers_mut())
    }

    fn extensions(response: &mut Response<Answer>) -> &mut Extensions {
        response.extensions_mut()
    }

    fn host(&self) -> String {
        let uri = self.request.uri();
        let Some(host) = uri.host() else {
            return format!("service {}", self.service_number);
        };
        let port = uri
            .port_u16()
            .unwrap_or(if uri.scheme_str() == Some("https") {
                443
            } else {
                80
            });
        format!("{}:{port}", host.to_ascii_lowercase())
    }
}
