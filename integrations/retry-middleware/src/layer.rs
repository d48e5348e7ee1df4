use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use retry_runtime::{Policy, Verdict};

use crate::rules::Rules;

/// The settings, as a `tower::Layer` and a `reqwest_middleware::Middleware`. Each method is the
/// option of `#[retry]` with the same name. The guards are named, and set up through
/// `retry_runtime`.
///
/// ```
/// use retry_middleware::RetryLayer;
/// use tower::{ServiceBuilder, ServiceExt, service_fn};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() -> Result<(), tower::BoxError> {
/// let busy = service_fn(async |_: http::Request<()>| http::Response::builder().status(503).body(()));
/// let client = ServiceBuilder::new().layer(RetryLayer::new("api").budget("api")).service(busy);
/// assert_eq!(client.oneshot(http::Request::new(())).await?.status(), 503);
/// assert_eq!(retry_runtime::stats::snapshot().budgets[0].granted, 3);
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct RetryLayer<Copier = CloneBody> {
    pub(crate) rules: Arc<Rules>,
    pub(crate) copier: Copier,
}

impl RetryLayer {
    /// Three retries with the default waits. The name is that in logs, metrics, overrides and
    /// chaos.
    pub fn new(name: &'static str) -> Self {
        Self {
            rules: Arc::new(Rules::new(name)),
            copier: CloneBody,
        }
    }
}

impl<Copier> RetryLayer<Copier> {
    /// The count, the waits and the deadline. Only with a [`timeout`](Self::timeout) does the
    /// deadline cut an attempt off.
    pub fn policy(self, policy: Policy) -> Self {
        self.with(|rules| rules.policy = policy)
    }

    /// The longest that one attempt may take to get the response's head. A request's own timeout
    /// wins.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with(|rules| rules.timeout = Some(timeout))
    }

    /// A circuit breaker, with a state for each `"host:port"`, or for each tonic channel.
    pub fn breaker(self, name: &'static str) -> Self {
        self.with(|rules| rules.names = rules.names.breaker(name))
            .with(|rules| rules.has_breaker = true)
    }

    /// A retry budget.
    pub fn budget(self, name: &'static str) -> Self {
        self.with(|rules| rules.names = rules.names.budget(name))
    }

    /// A limiter, with a limit, rates and a pause for each `"host:port"`.
    pub fn limiter(self, name: &'static str) -> Self {
        self.with(|rules| rules.names = rules.names.limiter(name))
            .with(|rules| rules.has_limiter = true)
    }

    /// Has all hosts share the limiter's limit, rates and pause, with each other and with its calls
    /// that have no `limiter_key`.
    pub fn limit_all_hosts(self) -> Self {
        self.with(|rules| rules.limits_all_hosts = true)
    }

    /// Tells each server the time that is left, and whether the request is a retry, for its
    /// [`InboundLayer`](crate::InboundLayer). Use it on the clients of your own services.
    pub fn propagate(self) -> Self {
        self.with(|rules| rules.propagates = true)
    }

    /// Sends a second request beside one that has no answer after this long, if it may be repeated.
    pub fn hedge(self, delay: Duration) -> Self {
        self.with(|rules| rules.hedge = Some(delay))
    }

    /// Replaces the rules for statuses. It sees the status and the headers of each response, and
    /// gives a `bool` or a `Verdict`. What it retries is a failure for the guards, with the
    /// server's hint, and all else is an answer.
    ///
    /// ```
    /// # use {retry_middleware::RetryLayer, std::time::Duration};
    /// let retries = RetryLayer::new("api").when(|response| response.status() == 409);
    /// ```
    pub fn when<A: Into<Verdict>>(
        self,
        retries: impl Fn(&http::Response<()>) -> A + Send + Sync + 'static,
    ) -> Self {
        self.with(|rules| rules.when = Some(Arc::new(move |response| retries(response).into())))
    }

    /// For a tower service whose body is not `Clone`. A request for which this gives `None` is sent
    /// once.
    ///
    /// ```
    /// enum Body {
    ///     Text(String),
    ///     Stream(std::fs::File),
    /// }
    ///
    /// let retries = retry_middleware::RetryLayer::new("api").copy_body(|body: &Body| match body {
    ///     Body::Text(text) => Some(Body::Text(text.clone())),
    ///     Body::Stream(_) => None,
    /// });
    /// ```
    pub fn copy_body<Body, F: Fn(&Body) -> Option<Body>>(self, copy: F) -> RetryLayer<F> {
        RetryLayer {
            rules: self.rules,
            copier: copy,
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Rules)) -> Self {
        change(Arc::make_mut(&mut self.rules));
        self
    }
}

impl<Copier> fmt::Debug for RetryLayer<Copier> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryLayer")
            .field("name", &self.rules.name)
            .finish_non_exhaustive()
    }
}

/// A way to copy a request's body: [`CloneBody`], or the closure of [`RetryLayer::copy_body`].
///
/// ```
/// # use retry_middleware::{CloneBody, CopyBody};
/// assert_eq!(CloneBody.copy_body(&"text"), Some("text"));
/// ```
#[diagnostic::on_unimplemented(
    message = "a retry needs a copy of the body `{Body}`",
    note = "use a body that is `Clone`, or add `.copy_body(|body| …)` to the `RetryLayer`",
    note = "for a tonic channel, add `.grpc(…)`, with the feature `tonic` of retry-middleware"
)]
pub trait CopyBody<Body> {
    /// `None` if this body can only be sent once.
    fn copy_body(&self, body: &Body) -> Option<Body>;
}

/// Copies a body by `Clone`, which is the default.
///
/// ```
/// let retries: retry_middleware::RetryLayer<retry_middleware::CloneBody> = retry_middleware::RetryLayer::new("api");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct CloneBody;

#[diagnostic::do_not_recommend]
impl<Body: Clone> CopyBody<Body> for CloneBody {
    fn copy_body(&self, body: &Body) -> Option<Body> {
        Some(body.clone())
    }
}

impl<Body, F: Fn(&Body) -> Option<Body>> CopyBody<Body> for F {
    fn copy_body(&self, body: &Body) -> Option<Body> {
        self(body)
    }
}
