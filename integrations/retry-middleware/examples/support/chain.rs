//! An edge client and three axum services in a row, each with four attempts, in front of a last
//! service.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use retry_middleware::{InboundLayer, RetryLayer};
use retry_runtime::Policy;

pub fn client(layer: RetryLayer) -> ClientWithMiddleware {
    // Another package of the workspace may have switched on TLS.
    #[allow(deprecated, reason = "no TLS is spoken here")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    ClientBuilder::new(client).with(layer).build()
}

pub fn quick(name: &'static str) -> RetryLayer {
    RetryLayer::new(name).policy(Policy::new().base(Duration::from_millis(1)))
}

/// Gives the status of the answer, or 504 for an error.
pub async fn get(client: &ClientWithMiddleware, url: &str) -> StatusCode {
    client
        .get(url)
        .send()
        .await
        .map_or(StatusCode::GATEWAY_TIMEOUT, |response| response.status())
}

#[derive(Clone)]
pub struct Service {
    pub url: String,
    requests: Arc<AtomicU32>,
}

impl Service {
    /// The handler gets the number of the request, from 1.
    pub async fn start<Answer: Future<Output: axum::response::IntoResponse> + Send + 'static>(
        inbound: Option<InboundLayer>,
        handler: impl Fn(u32) -> Answer + Clone + Send + Sync + 'static,
    ) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let service = Self {
            url: format!("http://{}/", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = service.requests.clone();
        let app = Router::new().fallback(move || handler(requests.fetch_add(1, SeqCst) + 1));
        let app = inbound.into_iter().fold(app, Router::layer);
        tokio::spawn(axum::serve(listener, app).into_future());
        service
    }

    /// One that passes on the status that it gets from this one.
    pub async fn behind(&self, inbound: Option<InboundLayer>, layer: RetryLayer) -> Self {
        let (client, url) = (client(layer), self.url.clone());
        let handler = move |_| {
            let (client, url) = (client.clone(), url.clone());
            async move { get(&client, &url).await }
        };
        Self::start(inbound, handler).await
    }

    pub fn requests(&self) -> u32 {
        self.requests.load(SeqCst)
    }
}

/// Makes one call at the edge. Gives its status, and the requests that reached each service.
pub async fn call_through(last: Service, inbound: Option<InboundLayer>) -> (u16, [u32; 4]) {
    let layer = |name| {
        if inbound.is_some() {
            quick(name).propagate()
        } else {
            quick(name)
        }
    };
    let third = last.behind(inbound, layer("third")).await;
    let second = third.behind(inbound, layer("second")).await;
    let first = second.behind(inbound, layer("first")).await;
    let status = get(&client(layer("edge")), &first.url).await;
    (
        status.as_u16(),
        [first, second, third, last].map(|service| service.requests()),
    )
}
