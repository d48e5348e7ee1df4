//! Hosts, bodies, timeouts and connections.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use axum::http::StatusCode;
use http_body_util::{BodyExt, Empty};
use hyper::body::Bytes;
use hyper_util::rt::TokioExecutor;
use retry_middleware::{Repeat, RetryLayer};
use retry_runtime::events::{Event, Reason};
use retry_runtime::on::Transient;
use retry_runtime::testing::Sandbox;
use retry_runtime::{Limiter, LimiterConfig, Policy, TimedOut, retrying};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::sleep;
use tower::{Layer, ServiceExt};

use crate::chain::{Service, client, get, quick};
use crate::clients::{self, Ask};
use crate::server::{Reply, Server};

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[tokio::test]
async fn one_hosts_pause_holds_up_others_only_under_limit_all_hosts() {
    for (layer, expected) in [(quick("api"), 200), (quick("api").limit_all_hosts(), 504)] {
        let (_sandbox, client) = (Sandbox::enter(), client(layer.limiter("api")));
        let away = Service::start(None, async |_| {
            (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "3600")])
        })
        .await;
        while get(&client, &away.url).await == 503 {}
        assert_eq!(
            get(&client, &Service::start(None, async |_| ()).await.url).await,
            expected
        );
    }
}

#[tokio::test]
async fn under_a_written_concurrency_a_body_holds_its_permit_until_it_ends_or_is_dropped() {
    let (_sandbox, service) = (
        Sandbox::enter(),
        Service::start(None, async |_| "hello").await,
    );
    let by_hyper = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .build_http::<Empty<Bytes>>();
    let (by_hyper, by_reqwest) = (
        quick("api").limiter("api").layer(by_hyper),
        client(quick("api").limiter("api")),
    );
    for (config, held) in [
        (LimiterConfig::new(), 0),
        (LimiterConfig::new().concurrency(3), 1),
    ] {
        let limiter = Limiter::named("api").configure(config).clone();
        let [mut read, unread] = [
            by_reqwest.get(&service.url).send().await,
            by_reqwest.get(&service.url).send().await,
        ]
        .map(Result::unwrap);
        let request = http::Request::get(&service.url).body(Empty::new()).unwrap();
        let body = by_hyper.clone().oneshot(request).await.unwrap().into_body();
        assert_eq!(
            (
                limiter.in_flight(),
                read.url().as_str(),
                read.content_length()
            ),
            (3 * held, &*service.url, Some(5))
        );
        while read.chunk().await.unwrap().is_some() {}
        assert_eq!(limiter.in_flight(), 2 * held);
        drop(unread);
        assert_eq!(
            (
                body.collect().await.unwrap().to_bytes(),
                limiter.in_flight()
            ),
            ("hello".into(), 0)
        );
    }
}

#[tokio::test]
async fn a_post_is_repeated_after_a_refusal_and_else_has_a_reason_of_its_own() {
    let post = Ask {
        method: http::Method::POST,
        ..Ask::default()
    };
    let cases = [
        (Reply::Status(429), post.clone(), Reason::Success),
        (
            Reply::With(500, "x-should-retry", "true"),
            post.clone(),
            Reason::InDoubt,
        ),
        (
            Reply::Status(429),
            Ask {
                repeat: Some(Repeat(false)),
                ..post.clone()
            },
            Reason::NotRepeatable,
        ),
        (Reply::Status(503), post.clone(), Reason::InDoubt),
        (Reply::Status(408), post.clone(), Reason::InDoubt),
        (
            Reply::Status(503),
            Ask {
                method: http::Method::PUT,
                streams: true,
                ..post
            },
            Reason::NotRepeatable,
        ),
    ];
    for client in clients::all() {
        for (reply, ask, expected) in &cases {
            let (sandbox, server) = (
                Sandbox::enter(),
                Server::start(&[*reply, Reply::Status(200)]).await,
            );
            client
                .send(RetryLayer::new("api"), &server.url, ask)
                .await
                .unwrap();
            assert!(
                matches!(sandbox.events().pop(), Some(Event::End { reason, .. }) if reason == *expected),
                "{reply:?} {ask:?}"
            );
            assert_eq!(
                server.seen().len(),
                1 + usize::from(*expected == Reason::Success)
            );
        }
    }
}

#[tokio::test]
async fn but_not_for_a_429_that_follows_a_redirect() {
    let (_sandbox, busy) = (
        Sandbox::enter(),
        Service::start(None, async |_| StatusCode::TOO_MANY_REQUESTS).await,
    );
    let done = Service::start(None, move |_| {
        std::future::ready(axum::response::Redirect::to(&busy.url))
    })
    .await;
    let sent = client(quick("api")).post(&done.url).send().await;
    let message = sent.unwrap_err().to_string();
    assert!(message.contains("may have taken effect"), "{message}");
    assert_eq!(done.requests(), 1);
}

#[tokio::test]
async fn a_requests_own_timeout_wins_and_the_layers_is_transient() {
    let sandbox = Sandbox::enter();
    let slow = Service::start(None, async |_| sleep(ms(500)).await).await;
    let client = client(
        RetryLayer::new("api")
            .policy(Policy::new().max(0))
            .timeout(ms(20)),
    );
    client
        .get(&slow.url)
        .timeout(ms(60_000))
        .send()
        .await
        .unwrap();
    let error = retrying!(max = 2, on = Transient, async || client
        .get(&slow.url)
        .send()
        .await)
    .await
    .unwrap_err();
    assert!(
        matches!(error, reqwest_middleware::Error::Middleware(error) if error.is::<TimedOut>())
    );
    assert_eq!(sandbox.waits().len(), 2);
}

#[tokio::test]
async fn a_retry_keeps_the_connection_of_a_response_whose_body_trails_its_head() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, connections) = (
        format!("http://{}", listener.local_addr().unwrap()),
        Arc::new(AtomicU32::new(0)),
    );
    let accepted = connections.clone();
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            accepted.fetch_add(1, SeqCst);
            tokio::spawn(async move {
                for status in ["429 Slow\r\nretry-after: 1", "200 OK"] {
                    drop(socket.read(&mut [0; 4096]).await);
                    socket
                        .write_all(
                            format!("HTTP/1.1 {status}\r\ncontent-length: 4\r\n\r\n").as_bytes(),
                        )
                        .await?;
                    sleep(ms(5)).await;
                    socket.write_all(b"body").await?;
                }
                std::io::Result::Ok(())
            });
        }
    });
    assert_eq!(get(&client(quick("api")), &url).await, 200);
    let by_hyper = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .build_http::<Empty<Bytes>>();
    let response = quick("api")
        .layer(by_hyper)
        .oneshot(http::Request::get(&url).body(Empty::new()).unwrap())
        .await;
    assert_eq!(
        (
            response.unwrap().status().as_u16(),
            connections.load(SeqCst)
        ),
        (200, 2)
    );
}
