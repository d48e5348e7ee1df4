//! `check_retries` through the layer.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use http::{Request, Response};
use retry_middleware::{Repeat, RetryLayer};
use retry_runtime::testing::check_retries;
use tower::{BoxError, Layer, ServiceExt, service_fn};

/// What the check says of one request to a server that has the item "old". It is nothing if that
/// passes.
async fn finding(request: http::request::Builder) -> String {
    let request = request.body(()).unwrap();
    let check = check_retries(async || {
        let items = Arc::new(Mutex::new(BTreeSet::from(["old".to_owned()])));
        let shared = items.clone();
        let server = service_fn(move |request: Request<()>| {
            let mut items = shared.lock().unwrap();
            let key = request
                .headers()
                .get("idempotency-key")
                .map_or(items.len().to_string(), |key| format!("{key:?}"));
            if request.method() == "POST" {
                items.insert(key);
            }
            let is_done =
                request.method() == "POST" || items.remove("old") || request.uri() == "/if-there";
            std::future::ready(
                Response::builder()
                    .status(if is_done { 200 } else { 404 })
                    .body(()),
            )
        });
        let status = RetryLayer::new("api")
            .layer(server)
            .oneshot(request.clone())
            .await?
            .status();
        Ok::<_, BoxError>((status, items.lock().unwrap().len()))
    });
    AssertUnwindSafe(check)
        .catch_unwind()
        .await
        .err()
        .map(|panic| *panic.downcast().unwrap())
        .unwrap_or_default()
}

#[tokio::test]
async fn a_repeated_post_is_found() {
    let doubled = finding(Request::post("/").extension(Repeat(true))).await;
    assert!(
        doubled.contains("`api` is not safe") && doubled.contains("found: Ok((200, 3))"),
        "{doubled}"
    );
}

#[tokio::test]
async fn its_mended_twins_pass_and_so_does_a_delete_that_ends_in_doubt() {
    for request in [
        Request::post("/"),
        Request::post("/").header("idempotency-key", "1"),
        Request::delete("/if-there"),
        Request::delete("/"),
    ] {
        assert_eq!(finding(request).await, "");
    }
}

#[tokio::test]
async fn a_handler_that_the_scenario_calls_is_checked() {
    #[retry_runtime::retry(name = "shop::charge")]
    async fn charge(charges: &Mutex<u32>) -> std::io::Result<()> {
        *charges.lock().unwrap() += 1;
        Ok(())
    }
    let check = check_retries(async || {
        let charges = Arc::new(Mutex::new(0));
        let shared = charges.clone();
        let handler = async move || charge(&shared).await.map_err(|error| error.to_string());
        let app = axum::Router::new().route("/", axum::routing::post(handler));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/", listener.local_addr()?);
        tokio::spawn(async { axum::serve(listener, app).await });
        let client = crate::clients::reqwest_builder().build()?;
        client.post(url).send().await?;
        Ok::<_, BoxError>(*charges.lock().unwrap())
    });
    let panic = AssertUnwindSafe(check).catch_unwind().await.unwrap_err();
    let finding = panic.downcast::<String>().unwrap();
    assert!(
        finding.contains("`shop::charge`") && finding.contains("found: Ok(2)"),
        "{finding}"
    );
}
