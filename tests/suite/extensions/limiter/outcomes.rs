//! What each outcome of an attempt tells a limiter, and the other guards behind one.

use std::io::{self, ErrorKind};

use futures::future::join_all;
use retry_runtime::http::HttpError;
use retry_runtime::on::Transient;
use retry_runtime::{Breaker, BreakerConfig, Limiter, LimiterConfig, Verdict, stats};
use support::*;
use tokio::time::sleep;

/// Whether the limit was cut, whether the limiter paused, whether the breaker saw a failure, and
/// whether retries were paid.
fn lessons() -> [bool; 4] {
    let (all, limiter) = (stats::snapshot(), Limiter::named("api"));
    let was_paid = all.budgets[0].granted + all.budgets[0].refused > 0;
    [
        limiter.concurrency() < 20,
        all.limiters[0].pauses > 0,
        all.breakers[0].failures_in_a_row > 0,
        was_paid,
    ]
}

#[both]
async fn each_row_of_the_table() {
    #[retry(max = 9, on = Transient, when = |_| verdict, breaker = "api", budget = "api", limiter = "api")]
    async fn fail(error: fn() -> anyhow::Error, verdict: Verdict) -> anyhow::Result<()> {
        Err(error())
    }
    fn kind(kind: ErrorKind) -> anyhow::Error {
        io::Error::from(kind).into()
    }
    let (retry, reset) = (Verdict::Retry, || kind(ErrorKind::ConnectionReset));
    let (paced, conflict) = ([true, true, false, false], [true, false, false, false]);
    let (overloaded, failed) = ([true, false, true, true], [false, false, true, true]);
    let rows: [(fn() -> anyhow::Error, _, _); 15] = [
        (|| HttpError::new(429).retry_after("1").into(), retry, paced),
        (reset, Verdict::RetryAfter(secs(1)), paced),
        (|| kind(ErrorKind::Deadlock), retry, conflict),
        (reset, Verdict::Conflict, conflict),
        (
            || HttpError::new(503).retry_after("1").into(),
            retry,
            [true; 4],
        ),
        (|| HttpError::new(429).into(), retry, paced),
        (|| HttpError::new(503).into(), retry, overloaded),
        (|| HttpError::new(529).into(), retry, overloaded),
        (|| kind(ErrorKind::TimedOut), retry, overloaded),
        (reset, Verdict::Overloaded, overloaded),
        (reset, retry, failed),
        (|| HttpError::new(500).into(), retry, failed),
        (|| HttpError::new(404).into(), retry, [false; 4]),
        (
            || HttpError::new(503).retry_after("1").into(),
            Verdict::Stop,
            [false; 4],
        ),
        (
            || kind(ErrorKind::TimedOut),
            Verdict::Stop,
            [true, false, true, false],
        ),
    ];
    for (error, verdict, expected) in rows {
        let _sandbox = Sandbox::enter();
        Breaker::named("api").configure(BreakerConfig::new().failures(1_000));
        for _ in 0..10 {
            fail(error, verdict).await.unwrap_err();
        }
        assert_eq!(lessons(), expected, "{} as {verdict:?}", error());
    }
}

#[both]
async fn a_rejected_value_is_overload_only_if_retry_ok_says_so() {
    for (verdict, expected) in [
        (Verdict::Overloaded, true),
        (Verdict::Retry, false),
        (Verdict::Stop, false),
    ] {
        let _sandbox = Sandbox::enter();
        retrying!(
            max = 30,
            limiter = "api",
            retry_ok = |_| verdict,
            until = |_| false,
            async || Some(())
        )
        .await;
        assert_eq!(Limiter::named("api").concurrency() < 20, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn our_timeout_is_overload_unless_a_deadline_left_too_little_time() {
    #[retry(max = 0, timeout = "1s", limiter = "api")]
    async fn hang() -> io::Result<()> {
        std::future::pending().await
    }
    for (late_by, expected) in [(ms(950), 20), (ms(0), 1)] {
        let _sandbox = Sandbox::with_executor_clock();
        let late = async || {
            retrying!(max = 0, timeout = "1h", deadline = "1s", async || (
                sleep(late_by).await,
                hang().await
            )
                .1)
            .await
        };
        join_all((0..20).map(|_| late())).await;
        assert_eq!(Limiter::named("api").concurrency(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_limit_grows_only_while_in_use_and_comes_back_soon_after_an_outage() {
    #[retry(max = 0, limiter = "api")]
    async fn call(is_down: bool) -> io::Result<()> {
        sleep(secs(1)).await;
        if is_down {
            Err(HttpError::new(503).into())
        } else {
            Ok(())
        }
    }
    let (sandbox, limiter) = (
        Sandbox::with_executor_clock(),
        api_limiter(LimiterConfig::new().adaptive(2, 100)),
    );
    for _ in 0..100 {
        join_all((0..9).map(|_| call(false))).await;
    }
    assert!(limiter.concurrency() <= 30);
    join_all((0..1_000).map(|_| call(false))).await;
    assert_eq!(limiter.concurrency(), 100);
    join_all((0..1_000).map(|_| call(true))).await;
    assert_eq!(limiter.concurrency(), 2);
    let back = sandbox.elapsed();
    join_all((0..500).map(|_| call(false))).await;
    assert!(limiter.concurrency() >= 75 && sandbox.elapsed() - back < secs(15));
}

#[both]
async fn injected_faults_meet_the_limiter_as_real_ones_do() {
    use retry_runtime::chaos::{Fault, inject};
    let _sandbox = Sandbox::enter();
    let _faults = inject("*", Fault::http(503));
    retry_runtime::retrying!(max = 30, limiter = "api", async || io::Result::Ok(()))
        .await
        .unwrap_err();
    assert_eq!(Limiter::named("api").concurrency(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_that_only_finds_inner_calls_waiting_says_nothing_about_the_service() {
    #[retry(
        max = 0,
        timeout = "1s",
        breaker = "api",
        budget = "api",
        limiter = "api"
    )]
    async fn fan_out() -> Option<()> {
        let hang = || {
            retrying!(limiter = "inner", async || {
                std::future::pending::<Option<()>>().await
            })
        };
        join_all([hang(), hang()]).await.pop()?
    }
    for (pause, is_failure) in [(secs(60), false), (secs(0), true)] {
        let _sandbox = Sandbox::with_executor_clock();
        Limiter::named("inner")
            .configure(LimiterConfig::new().concurrency(1))
            .pause(pause);
        Breaker::named("api").configure(BreakerConfig::new().failures(1_000));
        for _ in 0..10 {
            fan_out().await;
        }
        assert_eq!(lessons(), [is_failure, false, is_failure, false]);
    }
}
