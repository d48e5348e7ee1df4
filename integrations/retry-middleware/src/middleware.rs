use std::pin::Pin;

use http::{Extensions, HeaderMap, StatusCode};
use reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next};
use tower::BoxError;

use crate::RetryLayer;
use crate::call::{Exchange, Sent, call};
use crate::repeats::{Effect, Kind};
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
        let exchange = ReqwestExchange { request, extensions: extensions.clone(), next };
        Box::pin(async move {
            let answer: Answer =
                call(&self.rules, kind, exchange).await.or_else(Setback::into_result).map_err(unbox)?;
            *extensions = answer.extensions;
            Ok(answer.response)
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
    request: Request,
    /// Each attempt has its own, and those of the one whose response stands go back to the caller.
    extensions: Extensions,
    next: Next<'a>,
}

struct Answer {
    response: Response,
    extensions: Extensions,
    /// It is then the answer to another request than the write.
    is_after_redirected_write: bool,
}

impl Exchange for ReqwestExchange<'_> {
    type Response = Answer;

    fn copy(&self) -> Option<Self> {
        Some(Self { request: self.request.try_clone()?, extensions: self.extensions.clone(), next: self.next.clone() })
    }

    async fn send(self) -> Sent<Self> {
        let Self { request, mut extensions, next } = self;
        let written = (!request.method().is_safe()).then(|| request.url().clone());
        let response = next.run(request, &mut extensions).await.map_err(|error| match error {
            Error::Reqwest(error) => Setback::Failed(error.into()),
            other => Setback::Failed(other.into()),
        })?;
        let is_after_redirected_write = written.is_some_and(|url| url != *response.url());
        Ok(Answer { response, extensions, is_after_redirected_write })
    }

    /// reqwest follows redirects, and its error does not tell which connection failed.
    fn effect(sent: &Sent<Self>) -> Effect {
        match sent {
            Ok(answer) if !answer.is_after_redirected_write => Effect::of_status(answer.response.status()),
            _ => Effect::Unknown,
        }
    }

    fn head(answer: &mut Answer) -> (StatusCode, &mut HeaderMap) {
        (answer.response.status(), answer.response.headers_mut())
    }

    fn host(&self) -> String {
        let url = self.request.url();
        format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
    }
}
