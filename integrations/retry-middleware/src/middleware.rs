use http::{Extensions, HeaderMap, StatusCode};
use reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next};
use tower::BoxError;

use crate::RetryLayer;
use crate::call::{Exchange, Repeats, call};
use crate::setback::Setback;

#[async_trait::async_trait]
impl Middleware for RetryLayer {
    async fn handle(&self, request: Request, extensions: &mut Extensions, next: Next<'_>) -> Result<Response, Error> {
        let repeats = Repeats::of(request.method(), request.headers(), extensions.get());
        let exchange = ReqwestExchange { request, extensions: extensions.clone(), next };
        let response;
        (response, *extensions) = call(&self.rules, repeats, exchange).await.map_err(unbox)?;
        Ok(response)
    }
}

/// The client's own error as it was, or one of ours as an error of the middleware.
fn unbox(error: BoxError) -> Error {
    macro_rules! downcast {
        ($error:ident: $($type:ty => $convert:expr),*) => {{
            $(let $error = match $error.downcast::<$type>() {
                Ok(known) => return $convert(*known),
                Err(other) => other,
            };)*
            Error::middleware(std::io::Error::other($error))
        }};
    }
    downcast!(error:
        reqwest::Error => Error::Reqwest,
        Error => std::convert::identity,
        retry_runtime::CircuitOpen => Error::middleware,
        retry_runtime::LimitExceeded => Error::middleware,
        retry_runtime::TimedOut => Error::middleware
    )
}

struct ReqwestExchange<'a> {
    request: Request,
    /// Each attempt has its own, and those of the one whose response stands go back to the caller.
    extensions: Extensions,
    next: Next<'a>,
}

impl Exchange for ReqwestExchange<'_> {
    type Response = (Response, Extensions);

    fn copy(&self) -> Option<Self> {
        Some(Self { request: self.request.try_clone()?, extensions: self.extensions.clone(), next: self.next.clone() })
    }

    async fn send(mut self) -> Result<Self::Response, Setback> {
        match self.next.run(self.request, &mut self.extensions).await {
            Ok(response) => Ok((response, self.extensions)),
            Err(Error::Reqwest(error)) => Err(Setback::Failed(error.into())),
            Err(error) => Err(Setback::Failed(error.into())),
        }
    }

    fn head((response, _): &mut Self::Response) -> (StatusCode, &mut HeaderMap) {
        (response.status(), response.headers_mut())
    }

    fn host(&self) -> String {
        let url = self.request.url();
        format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
    }
}
