use std::io;
use std::pin::Pin;

use http::{Extensions, HeaderMap, StatusCode};
use reqwest::{Body, Request, Response, ResponseBuilderExt};
use reqwest_middleware::{Error, Middleware, Next};
use retry_runtime::{CircuitOpen, LimitExceeded, TimedOut};
use tower::BoxError;

use crate::body::{Draining, drain};
use crate::call::{Exchange, Sent, call};
use crate::headers::Propagated;
use crate::held::Held;
use crate::redirects::{self, RedirectWatch};
use crate::repeats::Kind;
use crate::rules::OwnTime;
use crate::setback::Setback;
use crate::{ResponseBody, RetryLayer};

// Without `async_trait`, whose future would move the request twice more.
impl Middleware for RetryLayer {
    fn handle<'layer: 'future, 'extensions: 'future, 'next: 'future, 'future>(
        &'layer self,
        request: Request,
        extensions: &'extensions mut Extensions,
        next: Next<'next>,
    ) -> Pin<Box<dyn Future<Output = Result<Response, Error>> + Send + 'future>> {
        let kind = Kind::of(request.method(), request.headers(), extensions.get());
        let mut exchange = Some(ReqwestExchange {
            request,
            extensions: extensions.clone(),
            next,
            is_read: !kind.is_write && !kind.is_commit(),
        });
        Box::pin(async move {
            let (answer, held) = call(&self.rules, kind, &mut exchange)
                .await
                .map_err(unbox)?;
            *extensions = answer.extensions;
            Ok(if held.is_empty() {
                answer.response
            } else {
                holding(answer.response, held)
            })
        })
    }
}

fn holding(response: Response, held: Held) -> Response {
    // reqwest takes the URL back from an extension that only a builder can make.
    let mut url = http::Response::builder().url(response.url().clone());
    let mut response = http::Response::from(response);
    response
        .extensions_mut()
        .extend(url.extensions_mut().map(std::mem::take).unwrap_or_default());
    response
        .map(|body| Body::wrap(ResponseBody::new(body, held)))
        .into()
}

/// The client's own error as it was, or one of ours as an error of the middleware.
fn unbox(error: BoxError) -> Error {
    macro_rules! downcast {
        ($error:ident: $($type:ty => $convert:expr),*) => {{
            $(let $error = match $error.downcast::<$type>() {
                Ok(known) => return $convert(*known),
                Err(other) => other,
            };)*
            Error::middleware(io::Error::other($error))
        }};
    }
    downcast!(error:
        reqwest::Error => Error::Reqwest,
        Error => std::convert::identity,
        CircuitOpen => visible,
        LimitExceeded => visible,
        TimedOut => visible
    )
}

/// `Error::Middleware` is transparent, which keeps its own error from `on`. So that is its source
/// too.
fn visible<E: std::error::Error + Into<io::Error> + Clone + Send + Sync + 'static>(
    error: E,
) -> Error {
    Error::Middleware(anyhow::Error::new(error.clone().into()).context(error))
}

struct ReqwestExchange<'a> {
    request: Request,
    /// Each attempt has its own, and those of the one whose response stands go back to the caller.
    extensions: Extensions,
    next: Next<'a>,
    /// Whether sending it once more can do no harm.
    is_read: bool,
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
        Some(Self {
            request: self.request.try_clone()?,
            extensions: self.extensions.clone(),
            next: self.next.clone(),
            is_read: self.is_read,
        })
    }

    async fn send(
        exchange: &mut Option<Self>,
        keeps_original: bool,
        propagated: Propagated,
    ) -> Sent<Self> {
        let failed = |error| match error {
            Error::Reqwest(error) => Setback::Failed(error.into()),
            other => Setback::Failed(other.into()),
        };
        let (mut extensions, watch, plain);
        // The block keeps the request out of this future.
        let sending = {
            let Self {
                mut request,
                extensions: own_extensions,
                next,
                is_read,
            } = Self::copy_or_take(exchange, keeps_original).ok_or_else(Setback::used_up)?;
            extensions = own_extensions;
            // reqwest would take our headers along to any host. So a read stops at a redirect, and is
            // sent again without them. A write cannot be, since its server may have carried it out.
            plain = (is_read && propagated.is_any())
                .then(|| Some(Box::new((request.try_clone()?, next.clone()))))
                .flatten();
            propagated.write(request.headers_mut());
            if plain.is_some() {
                redirects::stop_at_redirect(&mut request);
            }
            watch = (!is_read).then(|| RedirectWatch::on(&mut request));
            next.run(request, &mut extensions)
        };
        let (mut response, is_after_redirected_write) = match watch {
            Some(watch) => watch.during(sending).await.map_err(failed)?,
            None => (sending.await.map_err(failed)?, false),
        };
        if let Some(plain) = plain.filter(|_| redirects::was_stopped(response.status())) {
            let (request, next) = *plain;
            response = next.run(request, &mut extensions).await.map_err(failed)?;
        }
        Ok(Answer {
            response,
            extensions,
            is_after_redirected_write,
        })
    }

    fn is_after_redirect(answer: &Answer) -> bool {
        answer.is_after_redirected_write
    }

    fn drain(answer: Answer) -> Option<Draining> {
        Some(drain(Body::from(answer.response)))
    }

    fn own_time(&self) -> OwnTime {
        self.request
            .timeout()
            .copied()
            .map_or(OwnTime::None, OwnTime::ForEachAttempt)
    }

    fn head(answer: &mut Answer) -> (StatusCode, &mut HeaderMap) {
        (answer.response.status(), answer.response.headers_mut())
    }

    fn extensions(answer: &mut Answer) -> &mut Extensions {
        answer.response.extensions_mut()
    }

    fn host(&self) -> String {
        let url = self.request.url();
        format!(
            "{}:{}",
            url.host_str().unwrap_or_default(),
            url.port_or_known_default().unwrap_or_default()
        )
    }
}
