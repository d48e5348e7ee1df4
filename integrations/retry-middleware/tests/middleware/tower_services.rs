//! What a tower service is owed: readiness, its request, and its response back.

use std::future::{Ready, ready};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use http::{Request, Response};
use retry_middleware::RetryLayer;
use retry_runtime::testing::Sandbox;
use retry_runtime::{Jitter, Policy};
use tokio::time::{Instant, sleep};
use tower::{BoxError, Service, ServiceBuilder, ServiceExt, service_fn};

fn layer() -> RetryLayer {
    RetryLayer::new("api").policy(
        Policy::new()
            .base(Duration::from_secs(10))
            .jitter(Jitter::None),
    )
}

fn busy<Body>(body: Body) -> Result<Response<Body>, BoxError> {
    Ok(Response::builder().status(503).body(body)?)
}

#[tokio::test(start_paused = true)]
async fn neither_readiness_nor_a_failed_response_is_held_through_a_backoff() {
    let (connection, start) = (Arc::new(()), Instant::now());
    let (weak, extensions) = (
        Arc::downgrade(&connection),
        Arc::new(Mutex::new(Vec::new())),
    );
    let seen = extensions.clone();
    let inner = service_fn(move |request: Request<()>| {
        seen.lock().unwrap().push((
            request.extensions().get::<u8>().copied(),
            start.elapsed().as_secs(),
        ));
        ready(busy(weak.upgrade()))
    });
    // This one panics if it is called without having been made ready.
    let service = ServiceBuilder::new()
        .layer(layer())
        .concurrency_limit(1)
        .service(inner);
    let calls = [1_u8, 2].map(|mark| {
        tokio::spawn(
            service
                .clone()
                .oneshot(Request::builder().extension(mark).body(()).unwrap()),
        )
    });
    sleep(Duration::from_secs(15)).await;
    assert_eq!(
        *extensions.lock().unwrap(),
        [(Some(1), 0), (Some(2), 0), (Some(1), 10), (Some(2), 10)]
    );
    assert_eq!(Arc::strong_count(&connection), 1);
    for call in calls {
        assert_eq!(call.await.unwrap().unwrap().status(), 503);
    }
}

#[tokio::test]
async fn a_readiness_error_ends_the_call() {
    #[derive(Clone)]
    struct Broken;
    impl Service<Request<()>> for Broken {
        type Response = Response<()>;
        type Error = std::io::Error;
        type Future = Ready<std::io::Result<Response<()>>>;

        fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
            Poll::Ready(Err(std::io::ErrorKind::ConnectionReset.into()))
        }

        fn call(&mut self, _: Request<()>) -> Self::Future {
            unreachable!("it was never ready")
        }
    }
    let sandbox = Sandbox::enter();
    let error = ServiceBuilder::new()
        .layer(layer())
        .service(Broken)
        .oneshot(Request::new(()))
        .await
        .unwrap_err();
    assert!(error.is::<std::io::Error>() && sandbox.waits().is_empty());
}

#[tokio::test(start_paused = true)]
async fn towers_own_timeout_is_retried_and_an_unknown_error_is_not() {
    let sandbox = Sandbox::with_executor_clock();
    let inner = service_fn(async |request: Request<bool>| match request.body() {
        true => std::future::pending().await,
        false => Err::<Response<()>, BoxError>("bad request".into()),
    });
    let service = ServiceBuilder::new()
        .layer(layer())
        .timeout(Duration::from_secs(1))
        .service(inner);
    for hangs in [true, false] {
        service
            .clone()
            .oneshot(Request::new(hangs))
            .await
            .unwrap_err();
        assert_eq!(sandbox.waits().len(), 3);
    }
}

#[tokio::test]
async fn an_injected_fault_repeats_no_more_than_a_real_one() {
    use retry_runtime::chaos::{Fault, inject};
    for (method, can_copy, waits) in [("GET", true, 3), ("POST", true, 0), ("GET", false, 0)] {
        let (sandbox, _faults) = (Sandbox::enter(), inject("api", Fault::http(503)));
        let layer = layer().copy_body(move |(): &()| can_copy.then_some(()));
        let service = ServiceBuilder::new()
            .layer(layer)
            .service(service_fn(|_: Request<()>| ready(busy(()))));
        let error = service
            .oneshot(Request::builder().method(method).body(()).unwrap())
            .await
            .unwrap_err();
        assert_eq!(
            (error.to_string(), sandbox.waits().len()),
            ("HTTP status 503".to_owned(), waits)
        );
    }
}
