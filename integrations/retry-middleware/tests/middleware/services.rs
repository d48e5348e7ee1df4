//! Chains of services on real sockets.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::response::Redirect;
use futures_util::future::join_all;
use retry_middleware::{InboundLayer, RetryLayer};
use retry_runtime::http::CheckStatus;
use retry_runtime::testing::Sandbox;
use retry_runtime::{Breaker, BreakerConfig, Policy, RetryContext, retrying, stats};
use tokio::time::sleep;

use crate::chain::{Service, call_through, client, get, quick};

const DOWN: StatusCode = StatusCode::SERVICE_UNAVAILABLE;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn inbound() -> Option<InboundLayer> {
    Some(InboundLayer::new())
}

#[tokio::test]
async fn retries_along_a_chain_add_up() {
    let down = async || Service::start(None, async |_| DOWN).await;
    assert_eq!(
        call_through(down().await, None).await,
        (503, [4, 16, 64, 256])
    );
    assert_eq!(
        call_through(down().await, inbound()).await,
        (503, [4, 7, 10, 13])
    );
    assert_eq!(
        call_through(down().await, Some(InboundLayer::new().nested_inner())).await,
        (503, [1, 1, 1, 4])
    );
    let once = Service::start(
        None,
        async |number| if number == 1 { DOWN } else { StatusCode::OK },
    )
    .await;
    assert_eq!(call_through(once, inbound()).await, (200, [1, 1, 1, 2]));
}

#[tokio::test]
async fn nobody_repeats_a_service_that_commits_and_then_fails() {
    for status in [DOWN, StatusCode::TOO_MANY_REQUESTS] {
        let commits = Service::start(inbound(), move |_| async move {
            retrying!(|attempt| {
                _ = attempt.committing();
                Some(())
            });
            status
        });
        assert_eq!(
            call_through(commits.await, inbound()).await,
            (status.as_u16(), [1; 4])
        );
    }
}

#[tokio::test]
async fn no_retry_starts_after_the_edges_deadline_also_in_a_task() {
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let seen = arrivals.clone();
    let hung = Service::start(None, move |_| {
        seen.lock().unwrap().push(Instant::now());
        std::future::pending::<()>()
    });
    let (hung, eager) = (hung.await, |name| {
        quick(name)
            .policy(Policy::new().max(99).base(ms(1)).cap(ms(1)))
            .propagate()
    });
    let (to_hung, done) = (
        client(eager("third").timeout(ms(300))),
        Arc::new(tokio::sync::Semaphore::new(0)),
    );
    let finished = done.clone();
    let spawns = Service::start(inbound(), move |_| {
        let (client, url, finished) = (to_hung.clone(), hung.url.clone(), finished.clone());
        let task = async move { (get(&client, &url).await, finished.add_permits(1)).0 };
        async {
            tokio::spawn(RetryContext::current().scope(task))
                .await
                .unwrap()
        }
    });
    let first = spawns
        .await
        .behind(inbound(), eager("second"))
        .await
        .behind(inbound(), eager("first"))
        .await;
    let edge = client(
        RetryLayer::new("edge")
            .policy(Policy::new().deadline(ms(2_000)))
            .timeout(ms(9_000))
            .propagate(),
    );

    let start = Instant::now();
    assert!(get(&edge, &first.url).await.is_server_error());
    drop(done.acquire().await);
    sleep(ms(700)).await;
    let last = *arrivals.lock().unwrap().last().unwrap() - start;
    println!("the last retry arrived after {last:?}");
    // Without the deadline they would go on for 30 s. A busy machine delays each hop's clock.
    assert!(
        arrivals.lock().unwrap().len() > 1 && last < ms(2_600),
        "{last:?}"
    );
}

#[tokio::test]
async fn deadlines_of_a_millisecond_and_nonsense_open_no_breaker_and_lower_no_limit() {
    let sandbox = Sandbox::with_executor_clock();
    let slow = Service::start(None, async |_| sleep(ms(200)).await).await;
    let guarded = |name| {
        quick(name)
            .timeout(ms(30_000))
            .breaker("next")
            .limiter("next")
            .limit_all_hosts()
            .propagate()
    };
    let first = slow
        .behind(inbound(), guarded("second"))
        .await
        .behind(inbound(), guarded("first"))
        .await;
    let edge = client(quick("edge").policy(Policy::new().max(0)));
    let ask = async |value| {
        edge.get(&first.url)
            .header("grpc-timeout", value)
            .send()
            .await
            .unwrap()
            .status()
            .as_u16()
    };
    for _ in 0..5 {
        assert_eq!(
            join_all((0..10).map(|_| ask("1m"))).await,
            [200; 10],
            "each hop still makes its first attempt"
        );
    }
    assert_eq!(
        join_all(["-1m", "0m", "1", "1x", "m", "999999999S", "10S"].map(ask)).await,
        [200; 7]
    );
    let snapshot = stats::snapshot();
    assert!(
        snapshot.breakers[0].openings == 0 && snapshot.limiters[0].concurrency >= Some(20),
        "{:?}",
        sandbox.events()
    );
}

#[tokio::test]
async fn do_not_retry_is_a_failure_and_counts_as_giving_up() {
    let _sandbox = Sandbox::with_executor_clock();
    Breaker::named("api").configure(BreakerConfig::new().failures(3));
    let spent = Service::start(None, async |_| (DOWN, [("x-should-retry", "false")])).await;
    let client = client(quick("api").breaker("api"));
    let outer = retrying!(nested = "inner", async || Some(
        get(&client, &spent.url).await
    )
    .filter(StatusCode::is_success));
    assert_eq!((outer.await, spent.requests()), (None, 1));
    for expected in [503, 503, 504] {
        assert_eq!(get(&client, &spent.url).await, expected);
    }
}

#[tokio::test]
async fn a_function_around_a_layered_client_adds_to_its_attempts_and_repeats_no_post() {
    let (_sandbox, client) = (Sandbox::enter(), client(quick("api")));
    let requests = async |method: &str, status: u16| {
        let service = Service::start(None, move |_| async move {
            StatusCode::from_u16(status).unwrap()
        })
        .await;
        let failed = retrying!(when = |_| true, async || -> anyhow::Result<()> {
            client
                .request(method.parse()?, &service.url)
                .send()
                .await?
                .check_status()?;
            Err(io::Error::from(io::ErrorKind::ConnectionReset).into())
        });
        failed.await.unwrap_err();
        service.requests()
    };
    assert_eq!(
        [
            requests("GET", 503).await,
            requests("POST", 429).await,
            requests("POST", 401).await
        ],
        [7, 7, 4]
    );
    assert_eq!(
        [
            requests("POST", 200).await,
            requests("POST", 500).await,
            requests("POST", 503).await
        ],
        [1; 3]
    );
}

/// Its answer is the two headers that it got.
async fn echo() -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let echo = async |headers: http::HeaderMap, body: String| {
        format!(
            "{:?} {:?} {body}",
            headers.get("grpc-timeout"),
            headers.get("grpc-previous-rpc-attempts")
        )
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(echo)).into_future());
    url
}

#[tokio::test]
async fn only_propagate_sends_the_headers_and_not_across_the_redirect_of_a_read() {
    let (_sandbox, echo) = (Sandbox::enter(), echo().await);
    let heard = async |layer, method: &str, url: &str| {
        let (client, held) = (
            client(layer),
            retry_runtime::call::Inbound::new(Some(Duration::from_micros(4_999_001)), true),
        );
        let request = client.request(method.parse().unwrap(), url);
        let request = if method == "GET" {
            request
        } else {
            request.body("order")
        };
        held.context()
            .scope(request.send())
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    };
    assert_eq!(heard(quick("api"), "GET", &echo).await, "None None ");
    assert_eq!(
        heard(quick("api").propagate(), "POST", &echo).await,
        r#"Some("5000m") Some("1") order"#
    );
    for (status, method, body) in [(302, "GET", ""), (307, "GET", "")] {
        let (echo, status) = (echo.clone(), StatusCode::from_u16(status).unwrap());
        let moved = Service::start(None, move |_| {
            std::future::ready((status, Redirect::to(&echo)))
        })
        .await;
        assert_eq!(
            heard(quick("api").propagate(), method, &moved.url).await,
            format!("None None {body}")
        );
    }
}
