//! Statuses and hints reach the guards and the events from a class as they do from the built-in
//! ones.

use std::time::Duration;

use retry_runtime::events::Event;
use retry_runtime::http::HttpError;
use retry_runtime::testing::Sandbox;
use retry_runtime::{retry, stats};
use tonic::{Code, Status};

use crate::faulty_server::{Fault, Wire, start};
use crate::judge::assert_is;

retry_runtime::error_class!(Retryable, drivers(reqwest, reqwest_middleware, tonic, ureq));

/// The status in the event, the wait if it was retried, and the failures that the breaker counted.
fn signals(error: impl Fn() -> anyhow::Error) -> (Option<u16>, Option<Duration>, u64) {
    #[retry(max = 1, base = "0s", jitter = "none", on = Retryable, breaker = "api")]
    fn fail(error: &dyn Fn() -> anyhow::Error) -> anyhow::Result<()> {
        Err(error())
    }
    let sandbox = Sandbox::enter();
    fail(&error).unwrap_err();
    let Some(Event::End {
        error: Some(error), ..
    }) = sandbox.events().pop()
    else {
        panic!("the call has ended")
    };
    (
        error.status,
        sandbox.waits().pop(),
        stats::snapshot().breakers[0].failures_in_a_row,
    )
}

#[test]
fn a_status_of_any_client() {
    std::sync::LazyLock::force(&crate::faulty_server::TRUSTED);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    for (status, expected) in [
        (503, (Some(503), Some(Duration::ZERO), 2)),
        (404, (Some(404), None, 0)),
    ] {
        let url = start(
            Wire {
                is_http2: false,
                is_tls: false,
            },
            Fault::Status(status),
        );
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let by_reqwest = || {
            runtime
                .block_on(async { client.get(&url).send().await })
                .unwrap()
                .error_for_status()
                .unwrap_err()
        };
        assert_eq!(signals(|| by_reqwest().into()), expected);
        assert_eq!(
            signals(|| reqwest_middleware::Error::from(by_reqwest()).into()),
            expected
        );
        assert_eq!(
            signals(|| reqwest_middleware::Error::middleware(by_reqwest()).into()),
            expected
        );
        assert_eq!(
            signals(|| ureq::get(&url).call().unwrap_err().into()),
            expected
        );
    }
}

#[test]
fn a_hint_paces_the_call_and_spares_the_breaker() {
    let five = Some(Duration::from_secs(5));
    let throttled =
        || reqwest_middleware::Error::middleware(HttpError::new(429).retry_after("5")).into();
    assert_eq!(signals(throttled), (Some(429), five, 0));

    let pushed_back = |code| {
        let mut status = Status::new(code, "");
        status
            .metadata_mut()
            .insert("grpc-retry-pushback-ms", "5000".parse().unwrap());
        anyhow::Error::from(status)
    };
    assert_eq!(
        signals(|| pushed_back(Code::ResourceExhausted)),
        (None, five, 0)
    );
    assert_eq!(signals(|| pushed_back(Code::Unavailable)), (None, five, 2));
    assert_is!(Overload, Err::<(), _>(Status::unavailable("")));
    assert_is!(Conflict, Err::<(), _>(Status::aborted("")));

    // ureq 3 keeps no headers.
    #[cfg(feature = "older")]
    assert_eq!(
        signals(|| ureq::Error::Status(
            429,
            "HTTP/1.1 429 -\r\nRetry-After: 5\r\n\r\n".parse().unwrap()
        )
        .into()),
        (Some(429), five, 0)
    );
}
