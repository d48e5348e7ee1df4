//! What each kind of attempt tells a breaker.

use std::future::pending;
use std::io::{self, ErrorKind};
use std::time::Duration;

use futures::future::join_all;
use retry_runtime::BreakerState::{Closed, HalfOpen, Open};
use retry_runtime::http::HttpError;
use retry_runtime::on::Transient;
use retry_runtime::{Breaker, BreakerConfig, CircuitOpen, Verdict, stats};
use support::*;
use tokio::time::{sleep, timeout};

#[derive(Debug, PartialEq)]
enum Counted {
    Success,
    Nothing,
    Failure,
}

#[retry(max = 0, breaker = "api")]
fn fail() -> Option<()> {
    None
}

/// Leaves one failure on the breaker `api`, so that whatever comes next shows.
fn primed(config: BreakerConfig) -> Sandbox {
    let sandbox = Sandbox::with_executor_clock();
    Breaker::named("api").configure(config);
    fail();
    sandbox
}

fn counted() -> Counted {
    match stats::snapshot()
        .breakers
        .iter()
        .find(|breaker| breaker.name == "api")
        .unwrap()
        .failures_in_a_row
    {
        0 => Counted::Success,
        1 => Counted::Nothing,
        _ => Counted::Failure,
    }
}

#[also_as_block]
#[both]
async fn a_refusal_for_rate_only_counts_where_a_rule_is_set() {
    #[retry(max = 0, breaker = "api", when = |_| retried)]
    async fn get(status: u16, hint: &str, retried: bool) -> anyhow::Result<()> {
        Err(HttpError::new(status).retry_after(hint).into())
    }
    let new = BreakerConfig::new();
    let cases = [
        (new, 429, "1", true, Counted::Nothing),
        (new, 429, "0", true, Counted::Nothing),
        (new, 429, "9999", true, Counted::Nothing),
        (new, 403, "1", true, Counted::Nothing),
        (new, 413, "1", true, Counted::Nothing),
        (
            new.cooldown(secs(1)).slow_call(secs(1)),
            429,
            "1",
            true,
            Counted::Nothing,
        ),
        (new, 429, "", true, Counted::Nothing),
        (new, 503, "1", true, Counted::Failure),
        (new, 429, "1", false, Counted::Success),
        (new.failures(5), 429, "1", true, Counted::Failure),
        (new.failure_rate(0.5), 429, "1", true, Counted::Failure),
    ];
    for (config, status, hint, retried, expected) in cases {
        let _sandbox = primed(config);
        get(status, hint, retried).await.unwrap_err();
        assert_eq!(counted(), expected, "{status}, {hint:?}, {config:?}");
    }
}

#[also_as_block]
#[test]
fn a_hint_from_the_users_own_code_is_a_failure_unless_the_status_says_rate() {
    #[retry(max = 0, breaker = "api", when = |_| Verdict::RetryAfter(secs(1)))]
    fn get(error: fn() -> anyhow::Error) -> anyhow::Result<()> {
        Err(error())
    }
    let count = |error| {
        let _sandbox = primed(BreakerConfig::new());
        get(error).unwrap_err();
        counted()
    };
    assert_eq!(count(|| anyhow::anyhow!("later")), Counted::Failure);
    assert_eq!(count(|| HttpError::new(429).into()), Counted::Nothing);
}

#[also_as_block]
#[tokio::test(start_paused = true)]
async fn a_thousand_callers_that_are_told_to_wait_a_second_all_succeed() {
    #[retry(on = Transient, timeout = "2s", deadline = "10s", breaker = "api", attempt = attempt)]
    async fn get() -> anyhow::Result<()> {
        if attempt.number() == 1 {
            Err(HttpError::new(429).retry_after("1").into())
        } else {
            Ok(())
        }
    }
    let _sandbox = Sandbox::with_executor_clock();
    assert!(
        join_all((0..1_000).map(|_| get()))
            .await
            .iter()
            .all(Result::is_ok)
    );
}

#[also_as_block]
#[test]
fn a_probe_that_is_told_to_wait_frees_its_slot_and_decides_nothing() {
    #[retry(max = 0, breaker = "api")]
    fn get() -> anyhow::Result<()> {
        Err(HttpError::new(429).retry_after("1").into())
    }
    let sandbox = Sandbox::enter();
    assert!((0..5).all(|_| fail().is_none()));
    sandbox.advance(secs(30));
    assert!((0..3).all(|_| get().unwrap_err().is::<HttpError>()));
    assert_eq!(Breaker::named("api").state(), HalfOpen);
}

/// A caller that is cut off at its deadline, and has only `left` of that when it gets to `call`.
#[retry(max = 0, timeout = "1h", deadline = deadline)]
async fn late(
    deadline: Duration,
    left: Duration,
    call: impl AsyncFn() -> io::Result<()>,
) -> io::Result<()> {
    sleep(deadline - left).await;
    call().await
}

#[also_as_block]
#[tokio::test(start_paused = true)]
async fn an_attempt_that_a_deadline_cuts_off_counts_once_it_ran_a_tenth_of_its_time() {
    #[retry(timeout = "2s", breaker = "api")]
    async fn hang() -> io::Result<()> {
        pending().await
    }
    let cases = [
        (secs(1), ms(0), Counted::Nothing),
        (secs(1), ms(99), Counted::Nothing),
        (secs(1), ms(100), Counted::Failure),
        (secs(60), ms(199), Counted::Nothing),
        (secs(60), ms(200), Counted::Failure),
        (ms(1), ms(1), Counted::Failure),
    ];
    for (deadline, left, expected) in cases {
        let _sandbox = primed(BreakerConfig::new());
        assert_eq!(
            late(deadline, left, hang).await.unwrap_err().kind(),
            ErrorKind::TimedOut
        );
        assert_eq!(counted(), expected, "{left:?} of {deadline:?}");
    }
}

#[also_as_block]
#[tokio::test(start_paused = true)]
async fn a_hung_service_opens_it_under_any_short_deadline_of_its_own() {
    #[retry(timeout = "2s", deadline = deadline, breaker = "api")]
    async fn hang(deadline: Duration) -> io::Result<()> {
        pending().await
    }
    for deadline in [ms(1), ms(50), ms(2_150)] {
        let _sandbox = Sandbox::with_executor_clock();
        join_all((0..5).map(|_| hang(deadline))).await;
        assert_eq!(Breaker::named("api").state(), Open, "{deadline:?}");
    }
}

#[also_as_block]
#[tokio::test(start_paused = true)]
async fn a_late_caller_does_not_count_against_a_layer_in_between_either() {
    #[retry(max = 0, timeout = "2s")]
    async fn hang() -> io::Result<()> {
        pending().await
    }
    #[retry(breaker = "api")]
    async fn between() -> io::Result<()> {
        hang().await
    }
    let _sandbox = primed(BreakerConfig::new());
    late(secs(1), ms(5), between).await.unwrap_err();
    assert_eq!(counted(), Counted::Nothing);
}

#[also_as_block]
#[both]
async fn nor_does_a_timeout_that_was_set_from_time_left() {
    #[retry(breaker = "api", attempt = attempt)]
    async fn read(sandbox: &Sandbox, kind: ErrorKind) -> io::Result<()> {
        sandbox.advance(attempt.time_left().unwrap());
        Err(kind.into())
    }
    #[retry(max = 0, deadline = "1s")]
    async fn page(sandbox: &Sandbox, left: Duration, kind: ErrorKind) -> io::Result<()> {
        sandbox.advance(secs(1) - left);
        read(sandbox, kind).await
    }
    let cases = [
        (ms(5), ErrorKind::TimedOut, Counted::Nothing),
        (ms(5), ErrorKind::WouldBlock, Counted::Nothing),
        (ms(5), ErrorKind::ConnectionRefused, Counted::Failure),
        (ms(500), ErrorKind::TimedOut, Counted::Failure),
    ];
    for (left, kind, expected) in cases {
        let sandbox = Sandbox::enter();
        fail();
        page(&sandbox, left, kind).await.unwrap_err();
        assert_eq!(counted(), expected, "{kind} with {left:?} left");
    }
}

#[also_as_block]
#[tokio::test(start_paused = true)]
async fn a_dropped_attempt_is_a_failure_once_it_has_passed_slow_call() {
    #[retry(breaker = "api")]
    async fn hang() -> Option<()> {
        pending().await
    }
    let impatient = BreakerConfig::new().slow_call(secs(1));
    let cases = [
        (BreakerConfig::new(), secs(5), Counted::Nothing),
        (impatient, secs(1), Counted::Nothing),
        (impatient, secs(5), Counted::Failure),
    ];
    for (config, patience, expected) in cases {
        let _sandbox = primed(config);
        timeout(patience, hang()).await.unwrap_err();
        assert_eq!(counted(), expected);
        join_all((0..3).map(|_| timeout(patience, hang()))).await;
        assert_eq!(
            Breaker::named("api").state(),
            if expected == Counted::Failure {
                Open
            } else {
                Closed
            }
        );
    }
}

#[also_as_block]
#[both]
async fn a_permanent_refusal_from_a_call_inside_says_nothing() {
    #[retry(breaker = "other")]
    async fn inner() -> Result<(), CircuitOpen> {
        Ok(())
    }
    #[retry(max = 0, breaker = "api", when = |_| retried)]
    async fn bare(retried: bool) -> Result<(), CircuitOpen> {
        inner().await
    }
    #[retry(breaker = "api", on = Transient)]
    async fn wrapped() -> anyhow::Result<()> {
        inner()
            .await
            .map_err(|open| anyhow::Error::from(io::Error::from(open)).context("while saving"))
    }
    let _sandbox = primed(BreakerConfig::new());
    Breaker::named("other").force_open();
    assert!(bare(false).await.is_err() && wrapped().await.is_err());
    assert_eq!(counted(), Counted::Nothing);
    assert!(bare(true).await.is_err());
    assert_eq!(counted(), Counted::Failure);
}

#[also_as_block]
#[both]
async fn a_probe_is_not_closed_by_a_refusal_that_open_error_has_disguised() {
    #[retry(breaker = "other", open_error = |_| "unavailable")]
    async fn inner() -> Result<(), &'static str> {
        Ok(())
    }
    #[retry(breaker = "api", when = |_| false, open_error = |_| "refused")]
    async fn outer() -> Result<(), &'static str> {
        inner().await
    }
    let sandbox = primed(BreakerConfig::new().failures(1));
    Breaker::named("other").force_open();
    sandbox.advance(secs(30));
    assert_eq!(
        (outer().await, Breaker::named("api").state()),
        (Err("unavailable"), HalfOpen)
    );
}

#[both]
async fn a_refusal_inside_tells_nothing_even_if_its_error_hides_it() {
    #[retry(breaker = "inner", open_error = |_| "unavailable")]
    async fn inner() -> Result<(), &'static str> {
        Ok(())
    }
    #[retry(breaker = "outer", when = |error| *error == "down", open_error = |_| "open", max = 0)]
    async fn outer(is_down: bool) -> Result<(), &'static str> {
        if is_down { Err("down") } else { inner().await }
    }
    let _sandbox = Sandbox::enter();
    Breaker::named("inner").force_open();
    assert!(outer(true).await.is_err() && outer(false).await.is_err());
    assert_eq!(
        retry_runtime::stats::snapshot().breakers[1].failures_in_a_row,
        1
    );
}
