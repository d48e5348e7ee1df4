//! One way to send a request through reqwest and hyper, over HTTP/1.1 and HTTP/2.

use http::Method;
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::{Bytes, Frame};
use hyper_util::rt::TokioExecutor;
use retry_middleware::{Repeat, RetryLayer};
use tower::{BoxError, Layer, ServiceExt};

#[derive(Clone, Copy, Debug)]
pub struct Client {
    pub is_reqwest: bool,
    is_http2: bool,
}

pub fn all() -> impl Iterator<Item = Client> {
    (0..4).map(|number| Client {
        is_reqwest: number < 2,
        is_http2: number % 2 == 1,
    })
}

#[derive(Clone, Debug, Default)]
pub struct Ask {
    pub method: Method,
    pub has_key: bool,
    pub header: Option<(&'static str, &'static str)>,
    pub repeat: Option<Repeat>,
    pub streams: bool,
}

impl Client {
    /// The status and the body.
    pub async fn send(
        self,
        layer: RetryLayer,
        url: &str,
        ask: &Ask,
    ) -> Result<(u16, String), BoxError> {
        let mut request = http::Request::builder()
            .method(&ask.method)
            .uri(url)
            .header("x-mark", "kept");
        if ask.has_key {
            request = request.header("Idempotency-Key", "1");
        }
        if let Some((name, value)) = ask.header {
            request = request.header(name, value);
        }
        let stream = StreamBody::new(futures_util::stream::iter([Ok::<_, BoxError>(
            Frame::data(Bytes::from("order")),
        )]));
        if self.is_reqwest {
            let body = if ask.streams {
                reqwest::Body::wrap(stream)
            } else {
                "order".into()
            };
            return self
                .by_reqwest(layer, request.body(body)?.try_into()?, ask.repeat)
                .await;
        }
        let mut request = request.body(if ask.streams {
            Either::Right(stream)
        } else {
            Either::Left(Full::from("order"))
        })?;
        ask.repeat
            .map(|repeat| request.extensions_mut().insert(repeat));
        let client = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .http2_only(self.is_http2)
            .build_http();
        let layer = layer.copy_body(|body: &Either<Full<Bytes>, _>| match body {
            Either::Left(whole) => Some(Either::Left(whole.clone())),
            Either::Right(_) => None,
        });
        let (head, body) = layer.layer(client).oneshot(request).await?.into_parts();
        assert!(
            head.headers.contains_key("x-number")
                && self.is_http2 == (head.version == http::Version::HTTP_2)
        );
        Ok((
            head.status.as_u16(),
            String::from_utf8(body.collect().await?.to_bytes().into())?,
        ))
    }

    async fn by_reqwest(
        self,
        layer: RetryLayer,
        request: reqwest::Request,
        repeat: Option<Repeat>,
    ) -> Result<(u16, String), BoxError> {
        let builder = reqwest_builder();
        let client = if self.is_http2 {
            builder.http2_prior_knowledge()
        } else {
            builder
        }
        .build()?;
        let mut extensions = http::Extensions::new();
        repeat.map(|repeat| extensions.insert(repeat));
        let client = reqwest_middleware::ClientBuilder::new(client)
            .with(layer)
            .build();
        let response = client
            .execute_with_extensions(request, &mut extensions)
            .await?;
        assert!(response.headers().contains_key("x-number") && extensions.get().copied() == repeat);
        Ok((response.status().as_u16(), response.text().await?))
    }
}

pub fn reqwest_builder() -> reqwest::ClientBuilder {
    // Another package of the workspace may have switched on TLS.
    #[allow(deprecated, reason = "no TLS is spoken here")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy()
}
