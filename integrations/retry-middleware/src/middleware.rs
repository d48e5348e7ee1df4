use std::pin::Pin;

use http::{Extensions, HeaderMap, StatusCode};
use reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next};
use tower::BoxError;

use crate::RetryLayer;
use crate::call::{Exchange, call};
use crate::repeats::Kind;
use crate::setback::Setback;

// Without `async_trait`, whose future would move the request twice more.
impl Middleware for RetryLayer {
    fn handle<'layer: 'future, 'extensions: 'future, 'next: 'future, 'future>(
        &'layer self,
        request: Request,
        extensions: &'extensions mut Extensions,
        next: Next<'next>,
    ) -> Pin<Box<dyn Future<Output = Result<Response, Error>> + Send + 'future>> {
        let kind = Kind::of(request.method(), request.headers(), extensions.get());
        let exchange = ReqwestExchange { request: Some(request), extensions: extensions.clone(), next };
        call(&*self.rules, kind, exchange, |result| {
            let response;
            (response, *extensions) = result.or_else(Setback::into_result).map_err(unbox)?;
            Ok(response)
        })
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
    request: Option<Request>,
    /// Each attempt has its own, and those of the one whose response stands go back to the caller.
    extensions: Extensions,
    next: Next<'a>,
}

impl Exchange for ReqwestExchange<'_> {
    type Response = (Response, Extensions);

    fn copy(&self) -> Option<Self> {
        let request = Some(self.request.as_ref()?.try_clone()?);
        Some(Self { request, extensions: self.extensions.clone(), next: self.next.clone() })
    }

    async fn send(&mut self, is_needed_again: bool) -> Result<Self::Response, Setback> {
        let (mut extensions, next) = (self.extensions.clone(), self.next.clone());
        let response = match self.request.as_ref().filter(|_| is_needed_again).and_then(Request::try_clone) {
            Some(copy) => next.run(copy, &mut extensions),
            None => next.run(self.request.take().ok_or_else(Setback::used_up)?, &mut extensions),
        };
        match response.await {
            Ok(response) => Ok((response, extensions)),
            Err(Error::Reqwest(error)) => Err(Setback::Failed(error.into())),
            Err(error) => Err(Setback::Failed(error.into())),
        }
    }

    fn has_request(&self) -> bool {
        self.request.is_some()
    }

    /// reqwest follows redirects, and its error does not tell which connection failed.
    fn was_never_sent(_: &Setback) -> bool {
        false
    }

    fn status((response, _): &Self::Response) -> StatusCode {
        response.status()
    }

    fn headers((response, _): &mut Self::Response) -> &mut HeaderMap {
        response.headers_mut()
    }

    fn host(&self) -> String {
        let Some(url) = self.request.as_ref().map(Request::url) else { return String::new() };
        format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
    }
}
