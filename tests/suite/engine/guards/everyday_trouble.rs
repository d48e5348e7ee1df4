//! Guards with their default settings, in trouble that is no overload. `tests/simulations` has
//! whole services.

use std::cell::Cell;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use retry_runtime::http::HttpError;
use retry_runtime::on::Transient;
use retry_runtime::{Breaker, BreakerState, Limiter, LimiterConfig, RetryContext};
use support::*;
use tokio::time::{Instant, sleep, timeout};

fn status(status: u16) -> io::Result<()> {
    Err(HttpError::new(status).into())
}

#[both]
async fn the_default_cooldown_starts_short_and_grows_to_thirty_seconds() {
    #[retry(max = 0, breaker = "api", open_error = |open| Some(open.retry_in()))]
    async fn call() -> Result<(), Option<std::time::Duration>> {
        Err(None)
    }
    let (sandbox, mut cooldowns) = (Sandbox::enter(), Vec::new());
    while cooldowns.len() < 40 {
        cooldowns.extend(
            call()
                .await
                .unwrap_err()
                .inspect(|cooldown| sandbox.advance(*cooldown)),
        );
    }
    assert!(
        cooldowns.is_sorted() && cooldowns[0] <= ms(250) && cooldowns[39] == secs(30),
        "{cooldowns:?}"
    );
}

#[both]
async fn a_429_is_no_outage_and_a_refusal_to_retry_a_503_is() {
    for (error, state) in [
        (HttpError::new(429), BreakerState::Closed),
        (
            HttpError::new(404).header("x-should-retry", "false"),
            BreakerState::Closed,
        ),
        (
            HttpError::new(503).header("x-should-retry", "false"),
            BreakerState::Open,
        ),
    ] {
        let _sandbox = Sandbox::enter();
        for _ in 0..60 {
            let _ = retrying!(max = 0, breaker = "api", async || io::Result::<()>::Err(
                error.clone().into()
            ))
            .await;
        }
        assert_eq!(Breaker::named("api").state(), state, "{error:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_hint_pauses_the_others_only_once_nearly_all_are_refused() {
    #[retry(max = 0, limiter = "api")]
    async fn call(is_refused: bool) -> io::Result<()> {
        if is_refused {
            Err(HttpError::new(429).retry_after("30").into())
        } else {
            Ok(())
        }
    }
    let _sandbox = Sandbox::with_executor_clock();
    for number in 0..1_000 {
        let _ = call(number % 10 == 0).await;
        assert!(Limiter::named("api").paused_for().is_zero());
    }
    let mut refused = 0;
    while Limiter::named("api").paused_for().is_zero() {
        refused += u32::from(call(true).await.is_err());
    }
    assert!(refused <= 20 && Limiter::named("api").paused_for() == secs(30));
}

#[tokio::test(start_paused = true)]
async fn a_pause_above_max_hint_refuses_all_but_those_that_clamp() {
    let (_sandbox, start) = (Sandbox::with_executor_clock(), Instant::now());
    let answer = async || {
        sleep(ms(10)).await;
        if start.elapsed() < secs(1) {
            io::Result::Err(HttpError::new(429).retry_after("3600").into())
        } else {
            Ok(())
        }
    };
    let failing = async {
        let results =
            join_all((0..100).map(|_| retrying!(limiter = "api", async || answer().await))).await;
        assert!(results.iter().all(Result::is_err) && start.elapsed() < secs(1));
    };
    let clamping = retrying!(limiter = "api", long_hint = "clamp", async || answer()
        .await);
    assert!(tokio::join!(biased; failing, clamping).1.is_ok() && start.elapsed() >= secs(120));
}

#[tokio::test(start_paused = true)]
async fn a_day_after_an_outage_the_limit_is_back() {
    #[retry(limiter = "api", timeout = "1s", deadline = "3s")]
    async fn call(is_up: bool) -> io::Result<()> {
        sleep(ms(if is_up { 500 } else { 20 })).await;
        if is_up { Ok(()) } else { status(503) }
    }
    let _sandbox = Sandbox::with_executor_clock();
    for _ in 0..20 {
        call(false).await.unwrap_err();
    }
    assert_eq!(Limiter::named("api").concurrency(), 1);
    sleep(secs(86_400)).await;
    assert!(
        join_all((0..60).map(|_| call(true)))
            .await
            .iter()
            .all(Result::is_ok)
    );
}

#[tokio::test(start_paused = true)]
async fn callers_that_give_up_in_the_queue_do_not_starve_the_rest() {
    let _sandbox = Sandbox::with_executor_clock();
    api_limiter(LimiterConfig::new().concurrency(10));
    let caller = async |number: u64| {
        sleep(ms(10 * number)).await;
        timeout(
            secs(1),
            retrying!(limiter = "api", async || (sleep(ms(200)).await, Some(())).1),
        )
        .await
        .is_ok()
    };
    let served = join_all((0..2_000).map(caller))
        .await
        .into_iter()
        .filter(|is_served| *is_served)
        .count();
    assert!(served > 900, "{served}, where there is room for 1,000");
}

#[tokio::test(start_paused = true)]
async fn a_queue_that_shares_a_flag_is_polled_in_proportion_and_still_stops_at_once() {
    #[retry(limiter = "api", max = 0, shutdown = stop)]
    async fn call(stop: &AtomicBool) -> io::Result<()> {
        Ok(())
    }
    let (_sandbox, polls, flags) = (
        Sandbox::with_executor_clock(),
        &Cell::new(0),
        [false; 2].map(AtomicBool::new),
    );
    api_limiter(LimiterConfig::new().rate(10, secs(1)));
    let counted = |number: usize| {
        let mut call = Box::pin(call(&flags[number % 2]));
        poll_fn(move |cx| (polls.set(polls.get() + 1), call.as_mut().poll(cx)).1)
    };
    let mut calls = FuturesUnordered::from_iter((0..2_000).map(counted));
    assert_eq!(calls.by_ref().take(1_000).count().await, 1_000);
    assert!(polls.get() < 30_000, "{}", polls.get());

    flags[1].store(true, SeqCst);
    let stopped = calls
        .by_ref()
        .take_until(sleep(ms(50)))
        .filter(|result| std::future::ready(result.is_err()));
    assert!((499..=501).contains(&stopped.count().await));
}

#[tokio::test(start_paused = true)]
async fn with_more_keys_than_fit_about_that_many_keep_their_rate() {
    let _sandbox = Sandbox::with_executor_clock();
    api_limiter(LimiterConfig::new().rate(1, secs(60)).queue_timeout(ms(0)));
    let mut started = [0; 2];
    for (round, key) in (0..2).flat_map(|round| (0..2_000).map(move |key| (round, key))) {
        started[round] +=
            u32::from(retrying!(limiter = "api", limiter_key = key, || Some(())).is_some());
    }
    assert_eq!(started, [2_000, 2_000 - 1_024]);
}

#[alone]
#[test]
fn the_keys_of_a_burst_are_freed() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    let call = |key: u32| {
        retrying!(limiter = "api", limiter_key = key, async move || (
            sleep(ms(10)).await,
            Some(())
        )
            .1)
    };
    let memory = allocation_counter::measure(|| {
        drop(runtime.block_on(async { join_all((0..20_000).map(call)).await }))
    });
    assert!(
        memory.bytes_max > 10_000_000 && memory.bytes_current < 2_000_000,
        "{memory:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn loops_at_an_open_breaker_do_not_come_back_together() {
    let (_sandbox, start, arrivals) = (
        Sandbox::with_executor_clock(),
        Instant::now(),
        Shared::default(),
    );
    let connect = |_| {
        retrying!(max = "forever", breaker = "api", async || {
            arrivals.push(start.elapsed().as_millis());
            if start.elapsed() < secs(10) {
                Err(io::Error::from(ErrorKind::ConnectionRefused))
            } else {
                Ok(())
            }
        })
    };
    join_all((0..200).map(connect)).await;
    let instants = std::collections::BTreeSet::from_iter(
        arrivals.take().into_iter().filter(|at| *at >= 10_000),
    );
    assert!(instants.len() > 150, "{}", instants.len());
}

#[tokio::test(start_paused = true)]
async fn telling_the_hedge_not_to_retry_ends_the_retries() {
    let requests = Cell::new(0);
    let call = retrying!(on = Transient, hedge = "50ms", async || {
        let is_hedge = requests.replace(requests.get() + 1) == 1;
        sleep(ms(if is_hedge { 1 } else { 100 })).await;
        Err::<(), _>(
            HttpError::new(503).header("x-should-retry", if is_hedge { "false" } else { "true" }),
        )
    });
    assert!(call.await.is_err() && requests.get() == 2);
}

#[tokio::test(start_paused = true)]
async fn a_tenant_that_always_gets_429_does_not_fail_the_others() {
    #[retry(limiter = "api", timeout = "2s", deadline = "10s")]
    async fn call(is_throttled: bool, hint: &str) -> io::Result<()> {
        sleep(ms(if is_throttled { 2 } else { 50 })).await;
        if is_throttled {
            Err(HttpError::new(429).retry_after(hint).into())
        } else {
            Ok(())
        }
    }
    for (gap, one_in, hint) in [(10, 5, ""), (10, 5, "10"), (10, 10, ""), (1_000, 2, "30")] {
        let _sandbox = Sandbox::with_executor_clock();
        let caller = async |number: u64| {
            sleep(ms(gap * number)).await;
            call(number.is_multiple_of(one_in), hint).await.is_ok()
        };
        let served = join_all((0..2_000).map(caller))
            .await
            .into_iter()
            .filter(|is_served| *is_served)
            .count();
        assert_eq!(served as u64, 2_000 - 2_000 / one_in);
    }
}

#[tokio::test(start_paused = true)]
async fn one_tenants_burst_of_429s_does_not_pause_the_others() {
    #[retry(limiter = "api", timeout = "1s", deadline = "3s")]
    async fn call(is_throttled: bool) -> io::Result<()> {
        sleep(ms(if is_throttled { 2 } else { 50 })).await;
        if is_throttled {
            Err(HttpError::new(429).retry_after("60").into())
        } else {
            Ok(())
        }
    }
    let _sandbox = Sandbox::with_executor_clock();
    let after = async |delay: u64, is_throttled| {
        sleep(ms(delay)).await;
        call(is_throttled).await.is_ok()
    };
    let others = join_all((0..1_000).map(|number| after(20 * number, false)));
    let burst = join_all((0..50).map(|_| after(5_000, true)));
    let (others, _) = tokio::join!(others, burst);
    assert!(others.into_iter().all(|is_served| is_served));
}

#[tokio::test(start_paused = true)]
async fn a_limiter_whose_attempts_wait_for_its_own_permits_gets_going_again() {
    #[retry(max = 0, limiter = "stuck on its own tasks")]
    async fn fetch() -> Option<()> {
        sleep(ms(10)).await;
        Some(())
    }
    #[retry(max = 0, limiter = "stuck on its own tasks")]
    async fn spawn_and_wait() -> Option<()> {
        tokio::spawn(RetryContext::detached().scope(fetch()))
            .await
            .ok()?
    }
    let all = timeout(secs(60), join_all((0..100).map(|_| spawn_and_wait())));
    let results = all.await.unwrap();
    assert!(results.iter().all(Option::is_some));
}

#[tokio::test(start_paused = true)]
async fn so_does_one_whose_permits_are_with_futures_that_nobody_polls() {
    #[retry(limiter = "api")]
    async fn fetch() -> Option<()> {
        sleep(ms(10)).await;
        Some(())
    }
    let _sandbox = Sandbox::with_executor_clock();
    let mut pages = futures::stream::iter(0..100).map(|_| fetch()).buffered(100);
    let read_all = async {
        while pages.next().await.is_some() {
            fetch().await;
        }
    };
    timeout(secs(60), read_all).await.unwrap();
}

#[both]
async fn a_token_that_expires_in_an_outage_is_refreshed_by_the_first_probe() {
    #[retry(breaker = "api", when = |_| true, on_retry = |_, _| token.set(valid))]
    async fn profile(token: &Cell<u32>, valid: u32, is_up: bool) -> io::Result<()> {
        match () {
            () if !is_up => status(503),
            () if token.get() != valid => status(401),
            () => Ok(()),
        }
    }
    let (sandbox, token) = (Sandbox::enter(), Cell::new(1));
    while Breaker::named("api").state() != BreakerState::Open {
        profile(&token, 1, false).await.unwrap_err();
    }
    sandbox.advance(secs(60));
    profile(&token, 2, true).await.unwrap();
    assert_eq!(Breaker::named("api").state(), BreakerState::Closed);
}

/// The hedges that 400 calls make in turn, each of which is slower than the delay.
async fn hedges(attempt: impl AsyncFn(bool) -> io::Result<()>) -> usize {
    let (_sandbox, hedges) = (Sandbox::with_executor_clock(), Cell::new(0));
    for _ in 0..400 {
        let is_hedge = Cell::new(false);
        let _ = retrying!(
            max = 1,
            base = "0s",
            when = |_| false,
            hedge = "10ms",
            async || {
                let is_hedge = is_hedge.replace(true);
                hedges.set(hedges.get() + usize::from(is_hedge));
                attempt(is_hedge).await
            }
        )
        .await;
    }
    hedges.get()
}

#[tokio::test(start_paused = true)]
async fn hedging_rests_after_an_overload_and_after_a_run_of_losses() {
    let hedge_gets = |answer: fn() -> io::Result<()>| {
        hedges(async move |is_hedge| {
            sleep(ms(if is_hedge { 1 } else { 100 })).await;
            if is_hedge { answer() } else { Ok(()) }
        })
    };
    assert!(hedge_gets(|| Ok(())).await >= 40);
    assert!(hedge_gets(|| status(429)).await <= 9);
    assert!(hedge_gets(|| status(503)).await <= 9);
    // Five before each rest, of 25, 50, 100, 200 and 400 attempts.
    assert!(hedge_gets(|| status(404)).await <= 25);
}
