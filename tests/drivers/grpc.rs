//! A real tonic `Status` of each code.

use std::time::Duration;

use retry_runtime::testing::Sandbox;
use retry_runtime::{ErrorClass, retry};
use tonic::metadata::MetadataMap;
use tonic::{Code, Status};

retry_runtime::error_class!(Retryable, drivers(tonic));

/// The wait before the one retry, if there is one.
fn wait(status: impl Fn() -> Status) -> Option<Duration> {
    #[retry(max = 1, base = "1ms", jitter = "none", on = Retryable)]
    fn call(status: impl Fn() -> Status) -> Result<(), Status> {
        Err(status())
    }
    let sandbox = Sandbox::enter();
    call(status).unwrap_err();
    sandbox.waits().pop()
}

fn pushed_back(code: Code, millis: &str) -> Status {
    let mut metadata = MetadataMap::new();
    metadata.insert("grpc-retry-pushback-ms", millis.parse().unwrap());
    Status::with_metadata(code, "", metadata)
}

#[test]
fn only_unavailable_and_aborted_are_retried() {
    let retried: Vec<_> = (0..=16)
        .map(Code::from_i32)
        .filter(|code| wait(|| Status::new(*code, "")).is_some())
        .collect();
    assert_eq!(retried, [Code::Aborted, Code::Unavailable]);
}

#[test]
fn pushback_sets_the_wait_or_stops_the_call() {
    let millis = |code, pushback| wait(|| pushed_back(code, pushback)).map(|wait| wait.as_millis());
    assert_eq!(
        [Code::Unavailable, Code::ResourceExhausted, Code::NotFound]
            .map(|code| millis(code, "250")),
        [Some(250), Some(250), None]
    );
    assert_eq!(
        ["-1", "soon", "", "4294967296", "2000000000"]
            .map(|pushback| millis(Code::Unavailable, pushback)),
        [None; 5]
    );
}

#[tokio::test(start_paused = true)]
async fn a_timeout_and_a_refusal_become_a_status_with_no_closure() {
    #[retry(max = 1, on = std::fmt::Error | Retryable, timeout = "1s", breaker = "grpc", limiter = "grpc", deadline = "1m")]
    async fn hang() -> Result<(), Status> {
        std::future::pending().await
    }
    let sandbox = Sandbox::with_executor_clock();
    assert_eq!(
        (hang().await.unwrap_err().code(), sandbox.waits().len()),
        (Code::DeadlineExceeded, 1)
    );
    retry_runtime::Limiter::named("grpc").pause(Duration::from_secs(90));
    assert_eq!(hang().await.unwrap_err().code(), Code::ResourceExhausted);
    retry_runtime::Breaker::named("grpc").force_open();
    let refusal = hang().await.unwrap_err();
    assert_eq!(
        (refusal.code(), Retryable::classify(&refusal)),
        (Code::Unavailable, None)
    );
}

#[test]
fn a_quota_with_a_pushback_does_not_open_a_default_breaker() {
    #[retry(max = 9, on = Retryable, breaker = "grpc")]
    fn call(code: Code) -> anyhow::Result<()> {
        Err(pushed_back(code, "250").into())
    }
    for (code, waits) in [(Code::ResourceExhausted, 9), (Code::Unavailable, 4)] {
        let sandbox = Sandbox::enter();
        call(code).unwrap_err();
        assert_eq!(sandbox.waits().len(), waits);
    }
}

#[test]
fn aborted_is_a_conflict() {
    let is_conflict = |code: &Code| {
        Retryable::classify(&Status::new(*code, "")) == Some(retry_runtime::Verdict::Conflict)
    };
    assert!(
        (0..=16)
            .map(Code::from_i32)
            .filter(is_conflict)
            .eq([Code::Aborted])
    );
}
