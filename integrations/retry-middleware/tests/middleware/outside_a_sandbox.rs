//! Outside a sandbox, where nothing watches a request.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{Method, Request, Response};
use retry_middleware::{Repeat, RetryLayer};
use retry_runtime::testing::Sandbox;
use retry_runtime::{Breaker, Jitter, Policy};
use tokio::time::Instant;
use tower::{BoxError, Layer, ServiceExt, service_fn};

use crate::clients::{self, Ask};
use crate::server::Reply::*;
use crate::server::{Reply, Server};

async fn used(policy: Policy) -> RetryLayer {
    let layer = RetryLayer::new("unwatched").policy(policy);
    assert_eq!(status_through(&layer, 200).await.unwrap(), 200);
    layer
}

async fn status_through(layer: &RetryLayer, status: u16) -> Result<u16, BoxError> {
    let server =
        service_fn(
            move |_: Request<()>| async move { Response::builder().status(status).body(()) },
        );
    Ok(layer
        .layer(server)
        .oneshot(Request::new(()))
        .await?
        .status()
        .as_u16())
}

#[tokio::test]
async fn the_first_attempt_counts_and_repeats_by_the_same_rules() {
    let (put, post) = (
        Ask {
            method: Method::PUT,
            ..Ask::default()
        },
        Ask {
            method: Method::POST,
            ..Ask::default()
        },
    );
    let cases: [(Ask, &[Reply], _, _); 8] = [
        (put.clone(), &[Status(200)], Some(200), 1),
        (put.clone(), &[Status(404)], Some(404), 1),
        (put.clone(), &[Status(503)], Some(503), 3),
        (put.clone(), &[HangUp, Status(200)], Some(200), 2),
        (
            Ask {
                streams: true,
                ..put.clone()
            },
            &[Status(503)],
            Some(503),
            1,
        ),
        (
            Ask {
                repeat: Some(Repeat(false)),
                ..put
            },
            &[Status(503)],
            Some(503),
            1,
        ),
        (post.clone(), &[Status(503)], Some(503), 1),
        (post, &[HangUp], None, 1),
    ];
    let layer = used(Policy::new().max(2).base(Duration::ZERO)).await;
    for (ask, script, status, requests) in cases {
        for client in clients::all() {
            let server = Server::start(script).await;
            let result = client.send(layer.clone(), &server.url, &ask).await;
            assert_eq!(
                result.ok(),
                status.map(|status| (status, format!("answer {requests}"))),
                "{client:?} {ask:?}"
            );
            assert_eq!(
                server.seen(),
                vec![format!(r#"{} Some("kept") b"order""#, ask.method); requests]
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_is_the_same_request_with_any_number_of_headers() {
    let layer = used(Policy::new()).await;
    for headers in [0, 4, 5, 60] {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let server = service_fn(move |request: Request<&str>| {
            log.lock().unwrap().push(format!(
                "{request:?} {:?}",
                request.extensions().get::<u8>()
            ));
            std::future::ready(Response::builder().status(503).body(()))
        });
        let mut request = Request::put("http://localhost/a?b")
            .version(http::Version::HTTP_2)
            .extension(7_u8);
        for number in 0..headers {
            let mut value = http::HeaderValue::from(number);
            value.set_sensitive(number == 1);
            request = request.header(format!("x-{}", number % 3), value);
        }
        let request = request.body("order").unwrap();
        let expected = format!("{request:?} Some(7)");
        layer.layer(server).oneshot(request).await.unwrap();
        assert_eq!(*seen.lock().unwrap(), [&*expected; 4]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_deadline_counts_from_the_start_of_the_first_attempt() {
    let layer = used(
        Policy::new()
            .jitter(Jitter::None)
            .deadline(Duration::from_secs(5)),
    )
    .await;
    let slow = service_fn(async |_: Request<()>| {
        tokio::time::sleep(Duration::from_secs(6)).await;
        Response::builder().status(503).body(())
    });
    let start = Instant::now();
    layer.layer(slow).oneshot(Request::new(())).await.unwrap();
    assert_eq!(start.elapsed().as_secs(), 6);
}

#[tokio::test]
async fn a_later_option_or_watcher_is_heeded() {
    let layer = used(Policy::new()).await;
    Breaker::named("added later").force_open();
    status_through(&layer.clone().breaker("added later"), 200)
        .await
        .unwrap_err();

    let sandbox = Sandbox::enter();
    status_through(&layer, 200).await.unwrap();
    assert_eq!(sandbox.events().len(), 1);
}
