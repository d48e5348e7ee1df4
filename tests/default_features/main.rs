//! The library as a plain dependency gives it: no sandbox, no chaos, and real time.

use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use retry_runtime::on::Transient;
use retry_runtime::{
    Breaker, BreakerConfig, BreakerState, Limiter, LimiterConfig, retry, retrying,
};

fn fail_twice(runs: &Cell<u32>) -> io::Result<u32> {
    runs.set(runs.get() + 1);
    if runs.get() < 3 {
        Err(ErrorKind::ConnectionReset.into())
    } else {
        Ok(runs.get())
    }
}

#[tokio::test]
async fn a_bare_call_retries_both_ways() {
    let (blocking, awaited) = (Cell::new(0), Cell::new(0));
    assert_eq!(
        retrying!(base = "1ms", || fail_twice(&blocking)).unwrap(),
        3
    );
    assert_eq!(
        retrying!(base = "1ms", async || fail_twice(&awaited))
            .await
            .unwrap(),
        3
    );
}

#[test]
fn a_breaker_opens_and_then_refuses_a_first_attempt() {
    #[retry(base = "1ms", on = Transient, breaker = "db", budget = "db")]
    fn query(runs: &Cell<u32>) -> io::Result<u32> {
        fail_twice(runs)
    }
    let (breaker, runs) = (Breaker::named("db"), Cell::new(0));
    breaker.configure(
        BreakerConfig::new()
            .failures(2)
            .cooldown(Duration::from_secs(600)),
    );
    assert!(query(&runs).is_err() && query(&runs).is_err());
    assert_eq!((runs.get(), breaker.state()), (2, BreakerState::Open));
}

#[test]
fn threads_share_a_limiter() {
    #[retry(limiter = "pool")]
    fn work(busy: &AtomicU32) -> io::Result<u32> {
        let others = busy.fetch_add(1, SeqCst);
        std::thread::sleep(Duration::from_millis(1));
        busy.fetch_sub(1, SeqCst);
        Ok(others)
    }
    Limiter::named("pool").configure(LimiterConfig::new().concurrency(1));
    let busy = AtomicU32::new(0);
    std::thread::scope(|scope| {
        let callers = [(); 8].map(|()| scope.spawn(|| work(&busy)));
        assert_eq!(
            callers.map(|caller| caller.join().unwrap().unwrap()),
            [0; 8]
        );
    });
}

#[tokio::test]
async fn a_timeout_and_a_hedge_both_get_past_an_attempt_that_hangs() {
    async fn hang_at_first(number: u32) -> io::Result<u32> {
        if number == 1 {
            std::future::pending().await
        } else {
            Ok(number)
        }
    }
    let timed = retrying!(base = "1ms", timeout = "5ms", async |this| hang_at_first(
        this.number()
    )
    .await);
    let hedged = retrying!(hedge = "5ms", async |this| hang_at_first(this.number())
        .await);
    assert_eq!((timed.await.unwrap(), hedged.await.unwrap()), (2, 2));
}

#[test]
fn a_shutdown_ends_a_blocking_wait() {
    let (stop, runs) = (AtomicBool::new(false), Cell::new(0));
    let result = retrying!(
        base = "1h",
        jitter = "none",
        shutdown = &stop,
        on_retry = |_, _| stop.store(true, SeqCst),
        || { fail_twice(&runs) }
    );
    assert_eq!(
        (result.unwrap_err().kind(), runs.get()),
        (ErrorKind::ConnectionReset, 1)
    );
}
