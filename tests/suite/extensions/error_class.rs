//! `error_class!` without drivers, which have a workspace of their own.

use std::io::{self, ErrorKind};

use retry_runtime::http::HttpError;
use retry_runtime::on::{self, ConflictError};
use retry_runtime::{ErrorClass, Verdict, error_class};
use support::*;

#[derive(Debug, thiserror::Error)]
enum ApiError {
    #[error("busy")]
    Busy(#[source] Option<HttpError>),
    #[error("code {0}")]
    Code(u16),
}

error_class!(Plain);
error_class!(
    /// With every kind of alternative.
    pub(crate) Retryable,
    except = ErrorKind::BrokenPipe | ApiError::Code(13),
    on = ApiError::Busy | std::fmt::Error | ErrorKind::NotFound | ApiError::Code(10..),
);
error_class!(Guarded, on = ApiError::Code(code) if code % 2 == 1, except = ConflictError);
error_class!(Extended, on = Retryable | ApiError::Code(1));

fn io(kind: ErrorKind) -> anyhow::Error {
    io::Error::from(kind).into()
}

#[test]
fn it_is_transient_plus_on_less_except_anywhere_in_the_chain() {
    let (stop, retry, conflict) = (Verdict::Stop, Verdict::Retry, Verdict::Conflict);
    let hint = Verdict::RetryAfter(secs(5));
    let beneath_timeout = io::Error::new(ErrorKind::TimedOut, ApiError::Code(13));
    let cases = [
        (io(ErrorKind::TimedOut), [retry, retry, retry, retry]),
        (
            io(ErrorKind::Deadlock),
            [conflict, conflict, stop, conflict],
        ),
        (io(ErrorKind::NotFound), [stop, retry, stop, retry]),
        (io(ErrorKind::BrokenPipe), [retry, stop, retry, retry]),
        (HttpError::new(429).retry_after("5").into(), [hint; 4]),
        (HttpError::new(404).into(), [stop; 4]),
        (std::fmt::Error.into(), [stop, retry, stop, retry]),
        (
            ApiError::Busy(Some(HttpError::new(404))).into(),
            [stop, retry, stop, retry],
        ),
        (ApiError::Code(1).into(), [stop, stop, retry, retry]),
        (ApiError::Code(12).into(), [stop, retry, stop, retry]),
        (beneath_timeout.into(), [retry, stop, retry, retry]),
    ];
    let classes = [
        on::verdict::<Plain>,
        on::verdict::<Retryable>,
        on::verdict::<Guarded>,
        on::verdict::<Extended>,
    ];
    for (error, expected) in cases {
        assert_eq!(
            classes.map(|class| class(error.as_ref())),
            expected,
            "{error:?}"
        );
        let error = error.context("while saving");
        assert_eq!(
            classes.map(|class| class(error.as_ref())),
            expected,
            "{error:?}"
        );
    }
    assert_eq!(Retryable::classify(&ApiError::Code(1)), None);
}

#[both]
async fn a_function_heeds_a_hint_beneath_what_on_names() {
    #[retry(max = 1, jitter = "none", on = Retryable)]
    async fn call() -> Result<(), ApiError> {
        Err(ApiError::Busy(Some(HttpError::new(409).retry_after("5"))))
    }
    let sandbox = Sandbox::enter();
    call().await.unwrap_err();
    assert_eq!(sandbox.waits(), [secs(5)]);
}

#[tokio::test(start_paused = true)]
async fn it_covers_our_timeout_and_may_be_defined_in_a_function() {
    error_class!(Local);
    #[retry(max = 1, timeout = "1s", on = Local, timeout_error = |_| ApiError::Code(0))]
    async fn hang() -> Result<(), ApiError> {
        std::future::pending().await
    }
    let sandbox = Sandbox::with_executor_clock();
    hang().await.unwrap_err();
    assert_eq!(sandbox.waits().len(), 1);
}
