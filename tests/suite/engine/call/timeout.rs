//! `timeout`.

use std::future::pending;
use std::io::{self, ErrorKind};
use std::time::Duration;

use retry_runtime::events::Reason;
use retry_runtime::on::{ConnectionError, TimeoutError, Transient};
use retry_runtime::{Breaker, BreakerConfig, BreakerState, TimedOut};
use support::*;
use tokio::time::{Instant, sleep};

#[also_as_block]
#[tokio::test(start_paused = true)]
async fn it_cancels_one_attempt_and_drops_it_before_the_wait() {
    #[retry(base = "1s", jitter = "none", timeout = "2s", attempt = attempt, on_retry = |_, _| assert!(lock.try_lock().is_ok()))]
    async fn call(lock: &tokio::sync::Mutex<()>) -> io::Result<u32> {
        let _held = lock.lock().await;
        sleep(secs(if attempt.number() < 3 { 60 } else { 1 })).await;
        Ok(attempt.number())
    }
    let start = Instant::now();
    assert_eq!(
        (call(&Default::default()).await.unwrap(), start.elapsed()),
        (3, secs(2 + 1 + 2 + 2 + 1))
    );
}

#[also_as_block]
#[tokio::test(start_paused = true)]
async fn it_fires_at_the_deadline_if_that_is_sooner() {
    #[retry(max = 99, base = "0s", timeout = timeout, deadline = "5s")]
    async fn hang(timeout: Duration) -> anyhow::Result<()> {
        pending().await
    }
    for (timeout, last) in [(secs(3), "2s"), (Duration::MAX, "5s")] {
        let start = Instant::now();
        let error = hang(timeout).await.unwrap_err();
        assert_eq!(
            (error.to_string(), start.elapsed()),
            (format!("attempt timed out after {last}"), secs(5))
        );
    }
}

#[tokio::test(start_paused = true)]
#[expect(
    deprecated,
    reason = "the warning that a class sees nothing else in `Plain`"
)]
async fn it_passes_the_filters_as_the_converted_error_or_as_itself() {
    enum Plain {
        Slow,
    }
    impl From<TimedOut> for Plain {
        fn from(_: TimedOut) -> Self {
            Self::Slow
        }
    }
    #[derive(Debug, thiserror::Error)]
    #[error("no source")]
    struct Lossy;
    macro_rules! retries {
        ($output:ty, $($options:tt)*) => {{
            #[retry(max = 1, timeout = "1s", $($options)*)]
            async fn hang() -> $output {
                pending().await
            }
            let sandbox = Sandbox::enter();
            let _ = hang().await;
            sandbox.waits().len() == 1
        }};
    }
    assert!(retries!(io::Result<()>, on = ErrorKind::TimedOut));
    assert!(retries!(Result<(), Plain>, on = Plain::Slow));
    assert!(retries!(Result<(), Plain>, on = TimedOut));
    assert!(retries!(Result<(), Plain>, on = Transient));
    assert!(retries!(Result<(), Lossy>, on = TimeoutError, timeout_error = |_| Lossy));
    assert!(retries!(Result<(), Lossy>, on = TimedOut, timeout_error = |_| Lossy));
    assert!(retries!(Option<()>,));
    assert!(!retries!(io::Result<()>, on = ConnectionError));
    assert!(!retries!(Result<(), Plain>, except = TimedOut));
}

#[also_as_block]
#[tokio::test(start_paused = true)]
async fn it_counts_against_the_breaker_even_when_it_is_permanent() {
    #[retry(timeout = "1s", on = ConnectionError, breaker = "db")]
    async fn hang() -> io::Result<()> {
        pending().await
    }
    let sandbox = Sandbox::enter();
    Breaker::named("db").configure(BreakerConfig::new().failures(1));
    hang().await.unwrap_err();
    assert_eq!(
        (reasons(&sandbox), Breaker::named("db").state()),
        (vec![Reason::Permanent], BreakerState::Open)
    );
    assert_eq!(sandbox.elapsed(), secs(1));
}

#[also_as_block]
#[tokio::test]
async fn in_a_sandbox_it_follows_the_virtual_clock_and_leaves_real_work_alone() {
    #[retry(max = 0, timeout = "1h", keep(work))]
    async fn run(mut work: impl Future + Unpin) -> Option<()> {
        (&mut work).await;
        Some(())
    }
    let sandbox = Sandbox::enter();
    assert_eq!(
        (run(Box::pin(sleep(ms(5)))).await, sandbox.elapsed()),
        (Some(()), Duration::ZERO)
    );
    let hanging = tokio::spawn(run(pending::<()>()));
    tokio::task::yield_now().await;
    sandbox.advance(secs(3600));
    assert_eq!(hanging.await.unwrap(), None);
}

#[also_as_block]
#[tokio::test]
async fn an_attempt_that_uses_up_tokios_budget_on_every_poll_still_times_out() {
    #[retry(max = 0, timeout = "5ms")]
    async fn busy() -> Option<()> {
        loop {
            tokio::task::coop::consume_budget().await;
        }
    }
    assert_eq!(busy().await, None);
}
