use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use http::{HeaderMap, Request, Response, StatusCode};
use tower::{BoxError, Layer, Service};

use crate::call::{Exchange, call};
use crate::repeats::Kind;
use crate::setback::{Setback, is_plain_success};
use crate::shared::SharedRules;
use crate::spare::{Spare, SpareHeaders};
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
    rules: SharedRules,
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
        Retry { inner, rules: SharedRules::new(&self.rules), copier: self.copier.clone() }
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
        let exchange = TowerExchange { inner: self.inner.clone(), copier, request: Some(request) };
        call(rules, kind, exchange, |result| result.or_else(Setback::into_result))
    }
}

struct TowerExchange<Inner, Copier, Body> {
    inner: Inner,
    copier: Copier,
    request: Option<Request<Body>>,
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
        let (request, mut headers) = (self.request.as_ref()?, SpareHeaders::new());
        let body = Some(self.copier.copy_body(request.body())?);
        let request = Spare::new(request, body, &mut headers).into_request(&mut headers);
        Some(Self { inner: self.inner.clone(), copier: self.copier.clone(), request })
    }

    async fn send(&mut self, is_needed_again: bool) -> Result<Response<Answer>, Setback> {
        poll_fn(|cx| self.inner.poll_ready(cx).map_err(|error| Setback::Broken(error.into()))).await?;
        let Some(request) = &self.request else { return Err(Setback::used_up()) };
        let body = if is_needed_again { self.copier.copy_body(request.body()) } else { None };
        let mut headers = SpareHeaders::new();
        let spare = Spare::new(request, body, &mut headers);
        match self.request.take().map(|request| self.inner.call(request)).ok_or_else(Setback::used_up)?.await {
            Ok(response) if is_plain_success(response.status()) => Ok(response),
            sent => {
                self.request = spare.into_request(&mut headers);
                sent.map_err(|error| Setback::Failed(error.into()))
            }
        }
    }

    fn has_request(&self) -> bool {
        self.request.is_some()
    }

    /// Any service but hyper's own client may have sent the request, and then failed to connect for something else. That
    /// client is known by name, since its types would tie this crate to one version.
    fn was_never_sent(setback: &Setback) -> bool {
        std::any::type_name::<Inner>().starts_with("hyper_util::client::legacy::client::Client<")
            && matches!(setback, Setback::Failed(error) if error.to_string() == "client error (Connect)")
    }

    fn status(response: &Response<Answer>) -> StatusCode {
        response.status()
    }

    fn headers(response: &mut Response<Answer>) -> &mut HeaderMap {
        response.headers_mut()
    }

    fn host(&self) -> String {
        let Some(uri) = self.request.as_ref().map(Request::uri) else { return String::new() };
        let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
        format!("{}:{port}", uri.host().unwrap_or_default().to_ascii_lowercase())
    }
}
