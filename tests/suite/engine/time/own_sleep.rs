//! `sleep` and `seed`, with `std`.

use std::cell::Cell;
use std::future::ready;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use retry_runtime::events::Reason::{Exhausted, Shutdown};
use retry_runtime::{Breaker, BreakerConfig, Policy};
use support::*;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

#[test]
fn a_blocking_sleep_gets_each_whole_wait_and_may_change_self() {
    struct Board(Vec<Duration>);
    impl Board {
        #[retry(base = "1h", cap = "1d", jitter = "none", sleep = |wait| self.0.push(wait))]
        fn read(&mut self, service: &Flaky) -> io::Result<u32> {
            service.call()
        }
    }
    let mut board = Board(Vec::new());
    assert_eq!(board.read(&Flaky::failing(2)).unwrap(), 3);
    assert_eq!(board.0, [secs(3_600), secs(7_200)]);
}

#[tokio::test(start_paused = true)]
async fn an_async_sleep_takes_any_form_and_keeps_the_future_send() {
    struct Board(Cell<u32>);
    impl Board {
        async fn delay(&mut self, wait: Duration) {
            self.0.set(self.0.get() + 1);
            sleep(wait * 2).await;
        }

        #[retry(base = "1s", jitter = "none", sleep = |wait| self.delay(wait))]
        async fn read(&mut self) -> Option<()> {
            None
        }
    }
    let (mut board, start) = (Board(Cell::new(0)), Instant::now());
    assert_send(board.read()).await;
    assert_eq!((board.0.get(), start.elapsed()), (3, secs(14)));
    assert_send(retrying!(
        base = "1s",
        jitter = "none",
        sleep = sleep,
        async || None::<()>
    ))
    .await;
    assert_send(retrying!(
        base = "1s",
        jitter = "none",
        sleep = async |wait| sleep(wait).await,
        async || None::<()>
    ))
    .await;
    assert_eq!(start.elapsed(), secs(28));
}

#[test]
fn a_deadline_holds_even_if_the_sleep_does_not_move_our_clock() {
    let mut waits = Vec::new();
    retrying!(
        max = 99,
        base = "1h",
        backoff = "constant",
        jitter = "none",
        deadline = "210m",
        sleep = |wait| waits.push(wait),
        || None::<()>
    );
    assert!(
        waits.len() == 3
            && waits
                .iter()
                .all(|wait| (secs(3_500)..=secs(3_600)).contains(wait)),
        "{waits:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn time_in_on_retry_comes_off_the_wait_only_under_a_deadline() {
    for (deadline, expected) in [(None, secs(5)), (Some(secs(6)), secs(3))] {
        let (sandbox, mut waits) = (Sandbox::with_executor_clock(), Vec::new());
        let call = retrying!(
            max = 1,
            base = "5s",
            jitter = "none",
            deadline = deadline,
            on_retry = |_, _| sandbox.advance(secs(2)),
            sleep = |wait| {
                waits.push(wait);
                ready(())
            },
            async || None::<()>
        );
        call.await;
        assert_eq!(waits, [expected]);
    }
}

#[tokio::test]
async fn a_sandbox_skips_the_waits_and_does_not_call_it() {
    let (sandbox, never, calls) = (Sandbox::enter(), AtomicBool::new(false), Cell::new(0));
    retrying!(
        max = 1,
        base = "1s",
        jitter = "none",
        sleep = |_| calls.set(1),
        || None::<()>
    );
    retrying!(
        max = 1,
        base = "2s",
        jitter = "none",
        sleep = |_| ready(calls.replace(2)),
        async || None::<()>
    )
    .await;
    let with_flag = retrying!(
        max = 1,
        base = "3s",
        jitter = "none",
        shutdown = &never,
        sleep = |_| ready(calls.replace(3)),
        async || Err::<(), _>("lost")
    );
    with_flag.await.unwrap_err();
    assert_eq!(
        (calls.get(), sandbox.waits(), sandbox.elapsed()),
        (0, vec![secs(1), secs(2), secs(3)], secs(6))
    );
}

#[tokio::test(start_paused = true)]
async fn shutdown_cuts_it_short_and_a_flag_is_read_between_short_sleeps() {
    #[retry(max = 1, base = "1s", jitter = "none", shutdown = token.cancelled(), sleep = sleep)]
    async fn by_token(token: &CancellationToken) -> Result<(), &'static str> {
        Err("lost")
    }
    #[retry(max = 1, base = "1s", jitter = "none", shutdown = flag, sleep = sleep)]
    async fn by_flag(flag: &AtomicBool) -> Result<(), &'static str> {
        Err("lost")
    }
    for (signal_at, reason, ends) in [
        (310, Shutdown, [310, 325]),
        (2_000, Exhausted, [1_000, 1_000]),
    ] {
        let (sandbox, start) = (Sandbox::with_executor_clock(), Instant::now());
        let (token, flag) = (CancellationToken::new(), Arc::new(AtomicBool::new(false)));
        let (its_token, its_flag) = (token.clone(), flag.clone());
        let first = tokio::spawn(async move { (by_token(&its_token).await, start.elapsed()) });
        let second = tokio::spawn(async move { (by_flag(&its_flag).await, start.elapsed()) });
        sleep(ms(signal_at)).await;
        token.cancel();
        flag.store(true, SeqCst);
        assert_eq!(
            [first.await.unwrap(), second.await.unwrap()],
            ends.map(|end| (Err("lost"), ms(end)))
        );
        assert_eq!(reasons(&sandbox), [reason; 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_endless_call_waits_for_a_breaker_with_it_and_uses_no_attempt() {
    let (_sandbox, service, mut slept) = (
        Sandbox::with_executor_clock(),
        Flaky::failing(1),
        Duration::ZERO,
    );
    Breaker::named("db").configure(BreakerConfig::new().failures(1).cooldown(secs(10)));
    let call = retrying!(
        max = "forever",
        jitter = "none",
        breaker = "db",
        sleep = |wait| {
            slept += wait;
            sleep(wait)
        },
        async |attempt| service.call().map(|_| attempt.number())
    );
    assert_eq!((call.await.unwrap(), slept), (2, secs(10)));
}

#[both]
async fn a_seed_gives_the_waits_of_the_policy_with_that_seed() {
    #[retry(max = 6, seed = *seeds.next().unwrap())]
    async fn ping(seeds: &mut std::slice::Iter<'_, u64>) -> Option<()> {
        None
    }
    let mut seeds = [1, 2].iter();
    for seed in [1, 2] {
        let sandbox = Sandbox::enter();
        ping(&mut seeds).await;
        assert_eq!(
            sandbox.waits(),
            Vec::from_iter(Policy::new().max(6).waits_with_seed(seed))
        );
    }
}
