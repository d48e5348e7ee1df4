use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::{HeaderMap, Request, Response, StatusCode};
use tower::{BoxError, Layer, Service};

use crate::call::{Exchange, Sent, call};
use crate::layer::Rules;
use crate::repeats::{Effect, Kind};
use crate::setback::Setback;
use crate::{CloneBody, CopyBody, RetryLayer};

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
    inner: Inner,
    rules: Arc<Rules>,
    copier: Copier,
}

impl<Inner: fmt::Debug, Copier> fmt::Debug for Retry<Inner, Copier> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retry").field("inner", &self.inner).field("name", &self.rules.name).finish_non_exhaustive()
    }
}

impl<Inner, Copier: Clone> Layer<Inner> for RetryLayer<Copier> {
    type Service = Retry<Inner, Copier>;

    fn layer(&self, inner: Inner) -> Self::Service {
        Retry { inner, rules: self.rules.clone(), copier: self.copier.clone() }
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
    type Response = Response<Answer>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Answer>, BoxError>> + Send>>;

    /// Each attempt makes a clone of the inner service ready instead.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let (rules, copier) = (self.rules.clone(), self.copier.clone());
        let kind = Kind::of(request.method(), request.headers(), request.extensions().get());
        let exchange = TowerExchange { inner: self.inner.clone(), copier, request };
        Box::pin(async move { call(&rules, kind, exchange).await.or_else(Setback::into_result) })
    }
}

struct TowerExchange<Inner, Copier, Body> {
    inner: Inner,
    copier: Copier,
    request: Request<Body>,
}

impl<Inner, Copier, Body, Answer> Exchange for TowerExchange<Inner, Copier, Body>
where
    Inner: Service<Request<Body>, Response = Response<Answer>, Error: Into<BoxError>, Future: Send> + Clone + Send,
    Copier: CopyBody<Body> + Clone + Send,
    Body: Send,
    Answer: Send + 'static,
{
    type Response = Response<Answer>;

    fn copy(&self) -> Option<Self> {
        let mut request = Request::new(self.copier.copy_body(self.request.body())?);
        *request.method_mut() = self.request.method().clone();
        *request.uri_mut() = self.request.uri().clone();
        *request.version_mut() = self.request.version();
        *request.headers_mut() = self.request.headers().clone();
        *request.extensions_mut() = self.request.extensions().clone();
        Some(Self { inner: self.inner.clone(), copier: self.copier.clone(), request })
    }

    async fn send(self) -> Sent<Self> {
        let Self { mut inner, request, .. } = self;
        poll_fn(|cx| inner.poll_ready(cx).map_err(|error| Setback::Broken(error.into()))).await?;
        inner.call(request).await.map_err(|error| Setback::Failed(error.into()))
    }

    /// Any service but hyper's own client may have sent the request, and then failed to connect for something else. That
    /// client is known by name, since its types would tie this crate to one version.
    fn effect(sent: &Sent<Self>) -> Effect {
        let is_hyper = || std::any::type_name::<Inner>().starts_with("hyper_util::client::legacy::client::Client<");
        match sent {
            Ok(response) => Effect::of_status(response.status()),
            Err(error) if is_hyper() && error.to_string() == "client error (Connect)" => Effect::NeverSent,
            Err(_) => Effect::Unknown,
        }
    }

    fn head(response: &mut Response<Answer>) -> (StatusCode, &mut HeaderMap) {
        (response.status(), response.headers_mut())
    }

    fn host(&self) -> String {
        let uri = self.request.uri();
        let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
        format!("{}:{port}", uri.host().unwrap_or_default().to_ascii_lowercase())
    }
}
