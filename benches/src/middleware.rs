//! One request that succeeds, through each retry layer, to a service that answers at once.

use std::future::{Ready, ready};
use std::io;
use std::sync::LazyLock;

use http::{Extensions, HeaderMap, HeaderName, HeaderValue, Request, Response};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Middleware, Next};
use reqwest_retry::RetryTransientMiddleware;
use reqwest_retry::policies::ExponentialBackoff;
use retry_middleware::{Attempts, Retry, RetryLayer};
use tower::util::{ServiceFn, service_fn};
use tower::{Layer, Service, ServiceExt};

use super::{Answer, Subject, finish};

static URI: LazyLock<http::Uri> =
    LazyLock::new(|| http::Uri::from_static("http://localhost/orders"));

fn request() -> Request<()> {
    Request::get(URI.clone())
        .header(http::header::ACCEPT, http::HeaderValue::from_static("*/*"))
        .body(())
        .unwrap()
}

type Server = ServiceFn<fn(Request<()>) -> Ready<io::Result<Response<()>>>>;

fn server() -> Server {
    service_fn(|request| {
        std::hint::black_box(request);
        ready(Ok(Response::new(())))
    })
}

/// The least that a policy of tower's has to do.
#[derive(Clone)]
struct ThreeRetries(u8);

impl tower::retry::Policy<Request<()>, Response<()>, io::Error> for ThreeRetries {
    type Future = Ready<()>;

    fn retry(
        &mut self,
        _: &mut Request<()>,
        result: &mut io::Result<Response<()>>,
    ) -> Option<Ready<()>> {
        self.0 += 1;
        (self.0 <= 3
            && !result
                .as_ref()
                .is_ok_and(|response| response.status().as_u16() < 500))
        .then(|| ready(()))
    }

    fn clone_request(&mut self, request: &Request<()>) -> Option<Request<()>> {
        Some(request.clone())
    }
}

fn by_tower(service: impl Service<Request<()>>, input: u64) -> Answer {
    finish(async {
        service
            .oneshot(request())
            .await
            .map(|_| input)
            .map_err(|_| io::ErrorKind::Other.into())
    })
}

static OURS: LazyLock<Retry<Server>> = LazyLock::new(|| RetryLayer::new("bench").layer(server()));

pub const TOWER: [Subject; 4] = [
    ("bare", |input| by_tower(server(), input)),
    ("retry-middleware", |input| by_tower(OURS.clone(), input)),
    ("tower's retry", |input| {
        by_tower(tower::retry::Retry::new(ThreeRetries(0), server()), input)
    }),
    ("and `Attempts`", |input| {
        let retry = tower::retry::Retry::new(ThreeRetries(0), server());
        by_tower(retry.map_response(with_count), input)
    }),
];

/// What our layer adds to each response, and the peers do not.
fn with_count(mut response: Response<()>) -> Response<()> {
    response.extensions_mut().insert(Attempts(1));
    response
}

/// As many as a real request or response has.
static HEADERS: LazyLock<HeaderMap> = LazyLock::new(|| {
    let standard = [
        "accept",
        "accept-encoding",
        "cache-control",
        "content-length",
        "content-type",
        "date",
        "etag",
        "vary",
    ];
    let others = ["traceparent", "x-api-version", "x-request-id", "x-tenant"];
    let value = HeaderValue::from_bytes(b"a value of middling length").unwrap();
    let names = standard
        .into_iter()
        .chain(others)
        .map(HeaderName::from_static);
    names.map(|name| (name, value.clone())).collect()
});

/// Answers with the request's own headers.
fn echo() -> Server {
    service_fn(|request| {
        let mut response = Response::new(());
        *response.headers_mut() = request.into_parts().0.headers;
        ready(Ok(response))
    })
}

fn with_headers(service: impl Service<Request<()>>, input: u64) -> Answer {
    let mut request = Request::new(());
    *request.uri_mut() = URI.clone();
    *request.headers_mut() = HEADERS.clone();
    let answer = async { service.oneshot(request).await.map(|_| input) };
    finish(async { answer.await.map_err(|_| io::ErrorKind::Other.into()) })
}

static OURS_ECHO: LazyLock<Retry<Server>> =
    LazyLock::new(|| RetryLayer::new("bench").layer(echo()));

pub const MANY_HEADERS: [Subject; 3] = [
    ("bare", |input| with_headers(echo(), input)),
    ("retry-middleware", |input| {
        with_headers(OURS_ECHO.clone(), input)
    }),
    ("tower's retry", |input| {
        with_headers(tower::retry::Retry::new(ThreeRetries(0), echo()), input)
    }),
];

/// Stands in for the network.
struct Answers;

#[async_trait::async_trait]
impl Middleware for Answers {
    async fn handle(
        &self,
        _: reqwest::Request,
        _: &mut Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        Ok(Response::new("").into())
    }
}

static CLIENTS: LazyLock<[ClientWithMiddleware; 3]> = LazyLock::new(|| {
    let builder = || ClientBuilder::new(reqwest::Client::new());
    let peer = RetryTransientMiddleware::new_with_policy(
        ExponentialBackoff::builder().build_with_max_retries(3),
    );
    [
        builder(),
        builder().with(RetryLayer::new("bench")),
        builder().with(peer),
    ]
    .map(|builder| builder.with(Answers).build())
});

fn by_reqwest(client: usize, input: u64) -> Answer {
    by_reqwest_then(client, input, drop)
}

fn by_reqwest_then(client: usize, input: u64, take: impl FnOnce(reqwest::Response)) -> Answer {
    static URL: LazyLock<reqwest::Url> =
        LazyLock::new(|| "http://localhost/orders".parse().unwrap());
    let request = CLIENTS[client]
        .get(URL.clone())
        .header(http::header::ACCEPT, "*/*");
    finish(async {
        request
            .send()
            .await
            .map(take)
            .map(|()| input)
            .map_err(io::Error::other)
    })
}

pub const REQWEST: [Subject; 4] = [
    ("bare", |input| by_reqwest(0, input)),
    ("retry-middleware", |input| by_reqwest(1, input)),
    ("reqwest-retry", |input| by_reqwest(2, input)),
    ("and `Attempts`", |input| {
        by_reqwest_then(2, input, |mut response| {
            response.extensions_mut().insert(Attempts(1));
        })
    }),
];
