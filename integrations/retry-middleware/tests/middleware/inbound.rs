//! What `InboundLayer` reads and writes, on virtual time.

use std::convert::Infallible;
use std::time::Duration;

use http::{Request, Response};
use retry_middleware::{InboundLayer, RetryLayer};
use retry_runtime::testing::Sandbox;
use retry_runtime::{RetryContext, retrying};
use tower::{Layer, ServiceExt, service_fn};

async fn serve<T: Send + 'static, F: Future<Output = Response<T>> + Send + 'static>(
    layer: InboundLayer,
    headers: &[(&str, &str)],
    handler: impl Fn() -> F,
) -> Response<T> {
    let request = headers
        .iter()
        .fold(Request::builder(), |request, (name, value)| {
            request.header(*name, *value)
        });
    let handler = service_fn(|_| futures_util::FutureExt::map(handler(), Ok::<_, Infallible>));
    layer
        .layer(handler)
        .oneshot(request.body(()).unwrap())
        .await
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn the_shortest_deadline_counts_and_nonsense_does_not() {
    let millis = async |headers: &[(&str, &str)]| {
        let time_left = async || Response::new(RetryContext::current().time_left());
        serve(InboundLayer::new(), headers, time_left)
            .await
            .into_body()
            .map(|time| time.as_millis())
    };
    let all = [
        ("expect-within", "1.5"),
        ("connect-timeout-ms", "2000"),
        ("x-envoy-expected-rq-timeout-ms", "3000"),
        ("grpc-timeout", "1M"),
    ];
    for (first, expected) in [1_500, 2_000, 3_000, 60_000].into_iter().enumerate() {
        assert_eq!(millis(&all[first..]).await, Some(expected));
    }
    assert_eq!(
        millis(&[("grpc-timeout", "99999999H")]).await,
        Some(30 * 86_400_000)
    );
    for (name, _) in all {
        for nonsense in [
            "",
            "0",
            "0m",
            "-5",
            "+5",
            "1e3",
            "NaN",
            "inf",
            "5 S",
            "5s",
            "1.2.3",
            "100000000n",
            &"9".repeat(400),
        ] {
            assert_eq!(
                millis(&[(name, nonsense)]).await,
                None,
                "{name}: {nonsense}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_holds_each_function_until_it_succeeds_and_the_handler_outlasts_its_deadline() {
    let handler = async || {
        let attempts = |failures| {
            retrying!(base = "0s", |attempt| (attempt.number() > failures)
                .then_some(attempt.number()))
        };
        let results = [1, 0, 1].map(attempts);
        tokio::time::sleep(Duration::from_secs(60)).await;
        Response::new(results)
    };
    for (name, value, first) in [
        ("grpc-previous-rpc-attempts", "1", None),
        ("x-envoy-attempt-count", "2", None),
        ("x-envoy-attempt-count", "1", Some(2)),
        ("grpc-previous-rpc-attempts", "none", Some(2)),
    ] {
        let results = serve(
            InboundLayer::new(),
            &[(name, value), ("grpc-timeout", "1S")],
            handler,
        )
        .await
        .into_body();
        assert_eq!(results, [first, Some(1), Some(2)]);
    }
}

#[tokio::test]
async fn only_a_commit_or_spent_retries_say_not_to_retry() {
    let _sandbox = Sandbox::enter();
    let advice = async |layer, (status, grpc): (u16, &'static str), commits: bool, fails: bool| {
        let handler = move || async move {
            retrying!(|attempt| {
                if commits {
                    _ = attempt.committing();
                }
                (!fails).then_some(())
            });
            Response::builder()
                .status(status)
                .header("grpc-status", grpc)
                .body(())
                .unwrap()
        };
        let response = serve(layer, &[], handler).await;
        ["x-should-retry", "grpc-retry-pushback-ms"]
            .map(|name| {
                response
                    .headers()
                    .get(name)
                    .map_or("", |it| it.to_str().unwrap())
            })
            .concat()
    };
    let (plain, inner) = (InboundLayer::new(), InboundLayer::new().nested_inner());
    for (head, stop) in [((503, "0"), "false"), ((200, "14"), "-1"), ((200, "0"), "")] {
        assert_eq!(
            [
                advice(plain, head, true, false).await,
                advice(plain, head, true, true).await,
                advice(inner, head, false, true).await
            ],
            [stop; 3]
        );
        assert_eq!(
            [
                advice(plain, head, false, true).await,
                advice(inner, head, false, false).await
            ],
            [""; 2]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn no_time_is_lost_along_hops_and_each_retry_is_counted() {
    let echo = service_fn(async |request: Request<()>| {
        let read = |name| {
            request
                .headers()
                .get(name)
                .map(|value| value.to_str().unwrap().to_owned())
        };
        let status = if read("grpc-previous-rpc-attempts").as_deref() == Some("2") {
            200
        } else {
            503
        };
        Response::builder()
            .status(status)
            .body(read("grpc-timeout"))
    });
    for (timeout, expected) in [
        (Duration::from_micros(1_001), "2m"),
        (Duration::from_secs(200_000), "200000S"),
    ] {
        let client = RetryLayer::new("api")
            .timeout(timeout)
            .propagate()
            .layer(echo);
        let response = client.oneshot(Request::new(())).await.unwrap();
        assert_eq!(
            (response.status().as_u16(), response.body().as_deref()),
            (200, Some(expected))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_deadline_is_passed_on_until_it_has_passed_and_then_the_attempts_own_timeout_is() {
    let echo = service_fn(async |request: Request<()>| {
        Response::builder().body(
            request
                .headers()
                .get("grpc-timeout")
                .map(|value| value.to_str().unwrap().to_owned()),
        )
    });
    let (plain, timed) = (
        RetryLayer::new("api").propagate(),
        RetryLayer::new("api")
            .timeout(Duration::from_secs(5))
            .propagate(),
    );
    for (layer, seconds_left, expected) in [
        (&timed, 1, Some("1000m")),
        (&timed, 0, Some("5000m")),
        (&plain, 1, Some("1000m")),
        (&plain, 0, None),
    ] {
        let context =
            retry_runtime::RetryContext::current().with_deadline(Duration::from_secs(seconds_left));
        let response = context
            .scope(layer.layer(echo).oneshot(Request::new(())))
            .await
            .unwrap();
        assert_eq!(response.body().as_deref(), expected);
    }
}

#[tokio::test]
async fn a_handler_that_has_committed_stops_envoy_and_leaves_a_warning_if_it_is_dropped() {
    use tower::{Layer, ServiceExt};

    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_writer(log.reopen().unwrap())
        .finish();
    let _subscribed = tracing::subscriber::set_default(subscriber);
    let handler = tower::service_fn(async |request: http::Request<()>| {
        if request.method() == http::Method::POST {
            retry_runtime::commit!(std::io::Result::Ok(())).unwrap();
        }
        if request.uri().path() == "/slow" {
            std::future::pending::<()>().await;
        }
        http::Response::builder().status(503).body(())
    });
    for (method, has_committed) in [("GET", false), ("POST", true)] {
        let ask = |path| {
            let request = http::Request::builder().method(method).uri(path).body(());
            retry_middleware::InboundLayer::new()
                .layer(handler)
                .oneshot(request.unwrap())
        };
        let response = ask("/quick").await.unwrap();
        assert_eq!(
            response.headers().contains_key("x-envoy-ratelimited"),
            has_committed
        );
        assert!(futures_util::FutureExt::now_or_never(ask("/slow?token=secret")).is_none());
    }
    let log = std::fs::read_to_string(log).unwrap();
    assert_eq!(log.lines().count(), 1, "{log}");
    assert!(log.contains("unanswered_commit") && log.contains("/slow") && !log.contains("secret"));
}
