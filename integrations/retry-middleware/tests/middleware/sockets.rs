//! Real clients against a real server.

use std::time::Duration;

use http::Method;
use retry_middleware::{Repeat, RetryLayer};
use retry_runtime::testing::Sandbox;
use retry_runtime::{
    Breaker, BreakerConfig, BreakerState, Jitter, Limiter, Policy, Verdict, overrides, retrying,
};

use crate::clients::{self, Ask};
use crate::server::Reply::*;
use crate::server::{Reply, Server};

pub fn layer() -> RetryLayer {
    RetryLayer::new("api").policy(
        Policy::new()
            .max(2)
            .base(Duration::from_secs(1))
            .jitter(Jitter::None),
    )
}

pub fn post() -> Ask {
    Ask {
        method: Method::POST,
        ..Ask::default()
    }
}

/// For every client: the last status, if there is one, and the seconds of each wait. The server
/// sees one request each time.
pub async fn check(
    layer: RetryLayer,
    ask: Ask,
    script: &[Reply],
    status: Option<u16>,
    waits: &[u64],
) {
    for client in clients::all() {
        let (sandbox, server) = (Sandbox::enter(), Server::start(script).await);
        overrides::set("api", "max = 2").unwrap();
        let result = client.send(layer.clone(), &server.url, &ask).await;
        let case = format!("{client:?} {ask:?} {script:?}: {result:?}");
        assert_eq!(
            result.ok(),
            status.map(|status| (status, format!("answer {}", waits.len() + 1))),
            "{case}"
        );
        assert_eq!(
            Vec::from_iter(sandbox.waits().iter().map(Duration::as_secs)),
            waits,
            "{case}"
        );
        assert_eq!(
            server.seen(),
            vec![format!(r#"{} Some("kept") b"order""#, ask.method); waits.len() + 1],
            "{case}"
        );
    }
}

#[tokio::test]
async fn statuses_hints_and_hang_ups_are_retried_and_the_last_response_is_returned_as_it_is() {
    let cases: [(&[Reply], _, &[u64]); 8] = [
        (&[Status(503), HangUp, Status(200)], Some(200), &[1, 2]),
        (&[Status(503)], Some(503), &[1, 2]),
        (&[HangUp], None, &[1, 2]),
        (&[Status(404)], Some(404), &[]),
        (
            &[
                With(429, "retry-after", "7"),
                With(403, "retry-after-ms", "9000"),
                Status(200),
            ],
            Some(200),
            &[7, 9],
        ),
        (&[With(429, "retry-after", "9999")], Some(429), &[]),
        (&[With(500, "x-should-retry", "false")], Some(500), &[]),
        (
            &[With(409, "x-should-retry", "true"), Status(200)],
            Some(200),
            &[1],
        ),
    ];
    for (script, status, waits) in cases {
        check(
            layer(),
            Ask {
                method: Method::PUT,
                ..Ask::default()
            },
            script,
            status,
            waits,
        )
        .await;
    }
}

#[tokio::test]
async fn when_replaces_the_rules_for_statuses() {
    let layer = layer().when(|response| match response.status().as_u16() {
        202 | 409 => Verdict::Retry,
        _ => Verdict::Stop,
    });
    let put = Ask {
        method: Method::PUT,
        ..Ask::default()
    };
    check(
        layer.clone(),
        put.clone(),
        &[Status(409), With(202, "retry-after", "5"), Status(500)],
        Some(500),
        &[1, 5],
    )
    .await;
    check(layer, put, &[HangUp, Status(202)], Some(202), &[1, 2]).await;
}

#[tokio::test]
async fn a_post_is_only_repeated_with_a_key_or_on_request_and_a_stream_never() {
    let once = [
        post(),
        Ask {
            method: Method::PUT,
            repeat: Some(Repeat(false)),
            ..post()
        },
        Ask {
            has_key: true,
            streams: true,
            ..post()
        },
    ];
    for ask in once {
        check(layer(), ask.clone(), &[Status(503)], Some(503), &[]).await;
        check(layer(), ask, &[HangUp], None, &[]).await;
    }
    for ask in [
        Ask {
            has_key: true,
            ..post()
        },
        Ask {
            repeat: Some(Repeat(true)),
            ..post()
        },
    ] {
        check(
            layer(),
            ask,
            &[HangUp, Status(503), Status(201)],
            Some(201),
            &[1, 2],
        )
        .await;
    }
}

#[tokio::test]
async fn a_post_is_repeated_where_it_surely_never_connected_and_not_after_a_timeout() {
    // Bound and not listening, so that nothing else can take the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    for client in clients::all() {
        let (sandbox, url) = (
            Sandbox::enter(),
            format!("http://{}/", closed.local_addr().unwrap()),
        );
        client.send(layer(), &url, &post()).await.unwrap_err();
        let waits = if client.is_reqwest { 0 } else { 2 };
        assert_eq!(sandbox.waits().len(), waits);
        assert!(
            !format!("{:?}", sandbox.events()).contains(&url),
            "a URL may hold a key"
        );

        let (impatient, server) = (
            layer().timeout(Duration::from_millis(50)),
            Server::start(&[Hang]).await,
        );
        let error = client
            .send(impatient.clone(), &server.url, &post())
            .await
            .unwrap_err();
        assert_eq!(
            (error.to_string(), sandbox.waits().len()),
            ("attempt timed out after 50ms".to_owned(), waits)
        );
        client
            .send(
                impatient,
                &server.url,
                &Ask {
                    has_key: true,
                    ..post()
                },
            )
            .await
            .unwrap_err();
        assert_eq!(sandbox.waits().len(), waits + 2);
    }
}

#[tokio::test]
async fn under_a_caller_that_does_the_retrying_it_sends_once() {
    for client in clients::all() {
        let (_sandbox, server, ask) = (
            Sandbox::enter(),
            Server::start(&[Status(503)]).await,
            Ask {
                has_key: true,
                ..post()
            },
        );
        let answer = retrying!(nested = "outer", async || client
            .send(layer(), &server.url, &ask)
            .await)
        .await;
        assert_eq!((answer.unwrap().0, server.seen().len()), (503, 1));
    }
}

#[tokio::test]
async fn the_guards_hear_of_requests_that_are_sent_once_too_and_keep_hosts_apart() {
    for (client, per_host) in clients::all().zip([false, true, true, false]) {
        let (_sandbox, layer) = (
            Sandbox::enter(),
            layer().breaker("api").budget("api").limiter("api"),
        );
        let layer = if per_host {
            layer
        } else {
            layer.limit_all_hosts()
        };
        let (down, up) = (
            Server::start(&[With(503, "retry-after", "9")]).await,
            Server::start(&[Status(200)]).await,
        );
        Breaker::named("api").configure(BreakerConfig::new().failures(1));
        assert_eq!(
            client
                .send(layer.clone(), &down.url, &post())
                .await
                .unwrap()
                .0,
            503
        );
        assert_eq!(
            Breaker::named("api").state_of(down.url.split('/').nth(2).unwrap()),
            BreakerState::Open
        );
        assert_eq!(Limiter::named("api").concurrency() == 20, per_host);
        let refusal = client
            .send(layer.clone(), &down.url, &post())
            .await
            .unwrap_err();
        assert_eq!(refusal.to_string(), "circuit breaker `api` is open");
        assert_eq!(client.send(layer, &up.url, &post()).await.unwrap().0, 200);
    }
}

#[tokio::test]
async fn only_what_may_be_repeated_is_hedged() {
    let layer = layer()
        .hedge(Duration::from_millis(100))
        .timeout(Duration::from_millis(300));
    for client in clients::all() {
        let (_sandbox, server) = (
            Sandbox::with_executor_clock(),
            Server::start(&[Hang, Status(200)]).await,
        );
        let patient = layer.clone().timeout(Duration::from_secs(60));
        assert_eq!(
            client
                .send(
                    patient,
                    &server.url,
                    &Ask {
                        has_key: true,
                        ..post()
                    }
                )
                .await
                .unwrap()
                .0,
            200
        );
        for ask in [
            post(),
            Ask {
                has_key: true,
                streams: true,
                ..post()
            },
        ] {
            let server = Server::start(&[Hang, Status(200)]).await;
            assert!(
                client.send(layer.clone(), &server.url, &ask).await.is_err()
                    && server.seen().len() <= 1
            );
        }
    }
}
