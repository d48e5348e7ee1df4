//! What a failed call can tell its caller: `map_err`, and the library's own errors in the
//! function's type.

use std::future::pending;
use std::io::{self, ErrorKind};
use std::time::Duration;

use retry_runtime::on::Transient;
use retry_runtime::{Breaker, CallInfo, Limiter, Reason, TimedOut};
use support::*;

type Seen = Vec<(u32, Duration, Reason)>;

fn note(seen: &mut Seen, error: io::Error, info: &CallInfo) -> io::Error {
    seen.push((info.attempts(), info.elapsed(), info.reason()));
    io::Error::other(format!("mapped: {error}"))
}

#[also_as_block]
#[both]
async fn map_err_runs_once_on_whatever_error_is_returned() {
    #[retry(on = Transient, jitter = "none", breaker = "api", until = |run| *run > 0, map_err = |error, info| note(seen, error, info))]
    async fn call(seen: &mut Seen, step: impl Fn() -> io::Result<u32>) -> io::Result<u32> {
        step()
    }
    let (_sandbox, mut seen, fail) = (Sandbox::enter(), Seen::new(), |kind: ErrorKind| {
        Err(io::Error::from(kind))
    });
    assert_eq!(call(&mut seen, || Ok(1)).await.unwrap(), 1);
    assert_eq!(
        call(&mut seen, || Flaky::dead().call())
            .await
            .unwrap_err()
            .to_string(),
        "mapped: 1"
    );
    call(&mut seen, || fail(ErrorKind::NotFound))
        .await
        .unwrap_err();
    call(&mut seen, || commit!(fail(ErrorKind::ConnectionReset)))
        .await
        .unwrap_err();
    call(&mut seen, || Ok(0)).await.unwrap_err();
    Breaker::named("api").force_open();
    call(&mut seen, || Ok(1)).await.unwrap_err();
    let (exhausted, at_once) = ((4, ms(700), Reason::Exhausted), |attempts, reason| {
        (attempts, ms(0), reason)
    });
    assert_eq!(
        seen,
        [
            exhausted,
            at_once(1, Reason::Permanent),
            at_once(1, Reason::InDoubt),
            exhausted,
            at_once(0, Reason::Rejected)
        ]
    );
}

#[both]
async fn it_comes_after_the_fallback_and_takes_a_streams_last_error() {
    #[retry(fallback = |_| cache.call(), map_err = |error, info| io::Error::other(format!("{error} {}", info.reason())))]
    async fn load(cache: &Flaky) -> io::Result<u32> {
        Err(io::Error::other("down"))
    }
    let (_sandbox, cache) = (Sandbox::enter(), Flaky::failing(1));
    assert_eq!(load(&cache).await.unwrap_err().to_string(), "1 exhausted");
    assert_eq!(load(&cache).await.unwrap(), 2);

    let rows = resuming!(
        from = 0,
        next = |_, _| {},
        map_err = |_, info| info.attempts(),
        |_| Ok::<_, u32>([Err::<(), u32>(0)])
    );
    assert_eq!(Vec::from_iter(rows), [Err(4)]);
}

#[derive(Debug, thiserror::Error)]
enum OnlyIo {
    #[error("io")]
    Io(#[from] io::Error),
}

#[derive(Debug, thiserror::Error)]
enum Both {
    #[error("io")]
    Io(#[from] io::Error),
    #[error("slow")]
    Slow(#[from] TimedOut),
}

#[also_as_block]
#[tokio::test(start_paused = true)]
async fn an_enum_needs_no_variant_but_one_for_io_and_its_own_variant_wins() {
    #[retry(on = Transient, timeout = "1s", deadline = "1h", breaker = "api", limiter = "api", until = |_| false, max = 1)]
    async fn call(hangs: bool) -> Result<(), OnlyIo> {
        if hangs { pending().await } else { Ok(()) }
    }
    #[retry(timeout = "1s")]
    async fn hang() -> Result<(), Both> {
        pending().await
    }
    let (_sandbox, text) = (
        Sandbox::with_executor_clock(),
        |result: Result<(), OnlyIo>| {
            result
                .map_err(|OnlyIo::Io(error)| error.to_string())
                .unwrap_err()
        },
    );
    assert_eq!(text(call(true).await), "attempt timed out after 1s");
    assert_eq!(text(call(false).await), "still not ready after 2 attempts");
    Limiter::named("api").pause(secs(9_000));
    assert!(text(call(false).await).starts_with("limiter `api` refused"));
    Breaker::named("api").force_open();
    assert_eq!(text(call(false).await), "circuit breaker `api` is open");
    assert!(matches!(hang().await, Err(Both::Slow(_))));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_names_the_last_real_failure_once() {
    #[retry(timeout = "1s", attempt = attempt)]
    async fn attach_role(is_first: bool) -> anyhow::Result<()> {
        anyhow::ensure!(!is_first || attempt.number() > 1, "no permission");
        pending().await
    }
    let expected = "attempt timed out after 1s; the last failure was: no permission";
    assert_eq!(
        format!("{:#}", attach_role(true).await.unwrap_err()),
        expected
    );
    let outer = retrying!(timeout = "1m", async |attempt| match attempt.number() {
        1 => attach_role(true).await,
        _ => pending().await,
    });
    assert_eq!(
        format!("{:#}", outer.await.unwrap_err()),
        expected.replace("1s", "60s")
    );
}

#[both]
async fn the_failure_that_an_error_quotes_is_not_taken_for_its_cause() {
    #[retry(breaker = "api", on_retry = |_, _| Breaker::named("api").force_open())]
    async fn connect() -> io::Result<()> {
        Err(io::Error::other("failed to lookup address information"))
    }
    let sandbox = Sandbox::enter();
    let error = retrying!(on = Transient, async || connect().await)
        .await
        .unwrap_err();
    assert!(error.to_string().ends_with("address information"));
    assert_eq!(reasons(&sandbox), [Reason::Rejected, Reason::Permanent]);
}

#[both]
async fn on_takes_a_class_beside_a_pattern_with_a_guard() {
    #[derive(Debug, thiserror::Error)]
    enum Error {
        #[error("io")]
        Io(#[from] io::Error),
        #[error("code")]
        Code(u32),
    }
    #[retry(on = (Error::Code(code) if *code == 1) | Transient | (Error::Code(code) if *code > 8), keep(errors))]
    async fn call(errors: &mut Vec<Error>) -> Result<(), Error> {
        Err(errors.remove(0))
    }
    let (_sandbox, mut errors) = (
        Sandbox::enter(),
        vec![
            Error::Code(1),
            Error::Io(ErrorKind::TimedOut.into()),
            Error::Code(9),
            Error::Code(2),
        ],
    );
    assert!(matches!(call(&mut errors).await, Err(Error::Code(2))));
}
