//! A hyper client with retries, against a loopback server that is busy at first.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};
use retry_middleware::RetryLayer;
use tokio::net::TcpListener;
use tower::{BoxError, ServiceBuilder, ServiceExt};

static REQUESTS: AtomicU32 = AtomicU32::new(0);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", listener.local_addr()?);
    tokio::spawn(serve(listener));

    let client = ServiceBuilder::new()
        .layer(
            RetryLayer::new("shop")
                .timeout(Duration::from_secs(2))
                .breaker("shop"),
        )
        .service(Client::builder(TokioExecutor::new()).build_http());
    let response = client
        .oneshot(http::Request::get(url).body(String::new())?)
        .await?;
    println!(
        "{} after {} requests",
        response.status(),
        REQUESTS.load(Relaxed)
    );
    Ok(())
}

async fn serve(listener: TcpListener) {
    let answer = hyper::service::service_fn(async |_| {
        let status = if REQUESTS.fetch_add(1, Relaxed) < 2 {
            503
        } else {
            200
        };
        http::Response::builder().status(status).body(String::new())
    });
    while let Ok((stream, _)) = listener.accept().await {
        tokio::spawn(
            hyper::server::conn::http1::Builder::new()
                .serve_connection(TokioIo::new(stream), answer),
        );
    }
}
