//! Rates, costs and pauses.

use std::time::Duration;

use futures::future::{join, join_all};
use retry_runtime::events::{Event, Reason};
use retry_runtime::http::HttpError;
use retry_runtime::{LimitExceeded, Limiter, LimiterConfig, Verdict};
use support::*;
use tokio::time::{Instant, sleep};

const DEFAULT: LimiterConfig = LimiterConfig::new();

#[retry(limiter = "api")]
async fn start_time(origin: Instant) -> Option<Duration> {
    Some(origin.elapsed())
}

/// When each attempt starts, in order, if so many tasks make so many calls each.
async fn starts(tasks: usize, calls: usize) -> Vec<Duration> {
    let origin = Instant::now();
    let spawn = |_| {
        tokio::spawn(async move {
            let mut starts = Vec::new();
            for _ in 0..calls {
                starts.push(start_time(origin).await.unwrap());
            }
            starts
        })
    };
    let mut starts: Vec<_> = join_all((0..tasks).map(spawn))
        .await
        .into_iter()
        .flat_map(Result::unwrap)
        .collect();
    starts.sort();
    starts
}

fn most_in_any_second(starts: &[Duration]) -> usize {
    (0..starts.len())
        .map(|first| starts[first..].partition_point(|start| *start < starts[first] + secs(1)))
        .max()
        .unwrap()
}

#[both]
async fn a_rate_spaces_attempts_evenly_after_its_burst_and_moves_the_sandboxs_clock() {
    let sandbox = Sandbox::enter();
    api_limiter(DEFAULT.rate(10, secs(1)).burst(3));
    let mut starts = Vec::new();
    for quiet in [0, 0, 0, 0, 0, 60_000, 0, 0, 0] {
        sandbox.advance(ms(quiet));
        starts.extend(
            retrying!(limiter = "api", async || Some(
                sandbox.elapsed().as_millis()
            ))
            .await,
        );
    }
    assert_eq!(
        (starts, sandbox.waits()),
        (
            vec![0, 0, 0, 100, 200, 60_200, 60_200, 60_200, 60_300],
            vec![]
        )
    );
}

#[tokio::test(start_paused = true)]
async fn no_period_holds_more_than_one_start_above_the_rate_and_a_coarse_timer_does_not_cap_it() {
    for (rate, tasks) in [
        (7, 3),
        (38, 76),
        (333, 1),
        (1_000, 10),
        (3_333, 100),
        (50_000, 1),
        (50_000, 5_000),
    ] {
        let _sandbox = (
            Sandbox::with_executor_clock(),
            api_limiter(DEFAULT.rate(rate, secs(1))),
        );
        let starts = starts(tasks, 2 * rate as usize / tasks).await;
        let reached = (starts.len() - 1) as f64 / starts.last().unwrap().as_secs_f64();
        assert!(
            most_in_any_second(&starts) <= rate as usize + 1 && reached > 0.99 * f64::from(rate),
            "{rate}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn nor_after_the_executor_has_stalled() {
    for rate in [100, 5_000] {
        let _sandbox = (
            Sandbox::with_executor_clock(),
            api_limiter(DEFAULT.rate(rate, secs(1))),
        );
        let stalls = async {
            for stall in [3, 9, 19, 400, 4, 15] {
                sleep(ms(300)).await;
                tokio::time::advance(ms(stall)).await;
            }
        };
        assert!(
            most_in_any_second(&join(starts(rate as usize, 3), stalls).await.0)
                <= rate as usize + 1
        );
    }
}

#[tokio::test(start_paused = true)]
async fn waiters_that_nobody_polls_do_not_stop_a_rate_for_the_rest() {
    let (_sandbox, origin) = (Sandbox::with_executor_clock(), Instant::now());
    api_limiter(DEFAULT.rate(1, secs(1)));
    let mut put_aside: Vec<_> = (0..4).map(|_| Box::pin(start_time(origin))).collect();
    put_aside
        .iter_mut()
        .for_each(|call| _ = poll_once(call.as_mut()));
    assert_eq!(start_time(origin).await, Some(secs(4)));
}

#[test]
fn a_blocking_wait_ends_also_under_a_paused_clock() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    let (limiter, start) = (
        Limiter::new("api", DEFAULT.rate(200, secs(1))),
        std::time::Instant::now(),
    );
    runtime.block_on(async {
        assert!((0..5).all(|_| retrying!(limiter = limiter, || Some(())).is_some()))
    });
    assert!(start.elapsed() >= ms(20));
}

#[tokio::test(start_paused = true)]
async fn a_new_rate_reaches_the_waiters() {
    let (_sandbox, limiter) = (
        Sandbox::with_executor_clock(),
        api_limiter(DEFAULT.rate(1, secs(3_600))),
    );
    let change = async {
        sleep(secs(1_800)).await;
        limiter.configure(DEFAULT.rate(1, secs(2)));
        sleep(secs(4)).await;
        limiter.configure(DEFAULT.rate(1, secs(20)));
    };
    assert_eq!(
        join(starts(4, 1), change).await.0,
        [0, 1_801, 1_803, 1_814].map(secs)
    );
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_is_known_to_be_too_long_is_refused_at_once() {
    #[retry(limiter = "api", deadline = "2500ms", limiter_error = |refusal| (refusal, origin.elapsed()))]
    async fn call(origin: Instant) -> Result<(), (LimitExceeded, Duration)> {
        Ok(())
    }
    let refusals = async |count| {
        let origin = Instant::now();
        let results = join_all((0..count).map(|_| call(origin))).await;
        Vec::from_iter(
            results
                .into_iter()
                .filter_map(Result::err)
                .map(|(refusal, time)| (refusal.retry_in(), time)),
        )
    };
    let (_sandbox, limiter) = (
        Sandbox::with_executor_clock(),
        api_limiter(DEFAULT.rate(1, secs(1))),
    );
    assert_eq!(refusals(5).await, [(Some(secs(3)), secs(0)); 2]);
    let pause = async { (sleep(ms(100)).await, limiter.pause(secs(9))) };
    assert_eq!(
        join(refusals(2), pause).await.0,
        [(Some(secs(9)), ms(100)); 2]
    );
}

#[both]
async fn a_hint_pauses_its_key_for_max_hint_at_most_and_pause_holds_for_all() {
    #[retry(max = 0, max_hint = "1m", long_hint = "clamp", limiter = "api", limiter_key = key, when = |hint| Verdict::RetryAfter(*hint), limiter_error = |_| secs(0))]
    async fn call(key: &str, hint: Option<Duration>) -> Result<(), Duration> {
        hint.map_or(Ok(()), Err)
    }
    let sandbox = Sandbox::enter();
    while sandbox
        .events()
        .iter()
        .all(|event| !matches!(event, Event::Limiter { .. }))
    {
        call("a", Some(secs(3_600))).await.unwrap_err();
    }
    call("b", None).await.unwrap();
    assert_eq!(
        (sandbox.elapsed(), Limiter::named("api").paused_for()),
        (secs(0), secs(0))
    );
    call("a", None).await.unwrap();
    assert_eq!(sandbox.elapsed(), secs(60));

    [5, 1]
        .into_iter()
        .for_each(|length| Limiter::named("api").pause(secs(length)));
    assert_eq!(Limiter::named("api").paused_for(), secs(5));
    call("new", None).await.unwrap();
    let pause = |event| {
        if let Event::Limiter { pause, .. } = event {
            Some(pause.as_secs())
        } else {
            None
        }
    };
    assert_eq!(
        (
            sandbox.elapsed(),
            Vec::from_iter(sandbox.events().into_iter().filter_map(pause))
        ),
        (secs(65), vec![60, 5])
    );
}

#[tokio::test(start_paused = true)]
async fn queued_calls_spend_no_attempt_on_a_pause() {
    #[retry(max = 1, limiter = "api", breaker = "api", budget = "api")]
    async fn call(sandbox: &Sandbox, requests: &Flaky) -> anyhow::Result<()> {
        let is_limited = sandbox.elapsed() < secs(5) || requests.call().is_err();
        sleep(ms(10)).await;
        if is_limited {
            Err(HttpError::new(429).retry_after("5").into())
        } else {
            Ok(())
        }
    }
    let (sandbox, requests) = (Sandbox::with_executor_clock(), Flaky::failing(0));
    join_all((0..500).map(|_| call(&sandbox, &requests))).await;
    assert_eq!(
        (reasons(&sandbox), sandbox.waits()),
        (vec![Reason::Success; 500], vec![secs(5); 20])
    );
    assert_eq!(retry_runtime::stats::snapshot().limiters[0].pauses, 1);
}

#[tokio::test(start_paused = true)]
async fn callers_do_not_all_return_at_the_instant_that_a_pause_ends() {
    for config in [
        DEFAULT.concurrency(usize::MAX),
        DEFAULT.adaptive(1_000, 2_000),
        DEFAULT.rate(1_000, secs(1)),
    ] {
        let _sandbox = Sandbox::with_executor_clock();
        api_limiter(config).pause(secs(10));
        let starts = starts(1_000, 1).await;
        assert!(starts[0] == secs(10) && starts[999] <= secs(11));
        assert!(
            starts
                .chunk_by(|a, b| a == b)
                .all(|together| together.len() <= 2)
        );
    }
}

#[test]
fn a_key_that_is_paused_or_owes_its_rate_outlasts_keys_at_rest() {
    let sandbox = Sandbox::enter();
    api_limiter(
        DEFAULT
            .cost_rate(1, secs(3_600))
            .max_keys(16)
            .queue_timeout(secs(0)),
    );
    let call = |key: u32, cost: u32| {
        retrying!(limiter = "api", limiter_key = key, cost = cost, || Some(()))
    };
    call(0, 3_600);
    assert!((1..500).all(|key| (sandbox.advance(secs(1)), call(key, 0)).1.is_some()));
    assert_eq!(call(0, 1), None);
}

#[tokio::test(start_paused = true)]
async fn waiters_that_are_polled_long_after_their_turns_do_not_start_together() {
    let (_sandbox, origin) = (Sandbox::with_executor_clock(), Instant::now());
    api_limiter(DEFAULT.rate(10, secs(1)));
    start_time(origin).await;
    let mut put_aside: Vec<_> = (0..25).map(|_| Box::pin(start_time(origin))).collect();
    put_aside
        .iter_mut()
        .for_each(|call| _ = poll_once(call.as_mut()));
    start_time(origin).await;
    let starts: Vec<_> = join_all(put_aside).await.into_iter().flatten().collect();
    assert_eq!(starts, Vec::from_iter((27..52).map(|turn| ms(100) * turn)));
}

#[test]
fn time_goes_on_after_a_test_has_used_the_limiter_in_the_future() {
    let limiter = Limiter::new("api", DEFAULT);
    let sandbox = Sandbox::enter();
    sandbox.advance(secs(3_600));
    limiter.pause(secs(10));
    drop(sandbox);
    let sandbox = Sandbox::enter();
    assert_eq!(limiter.paused_for(), secs(10));
    sandbox.advance(secs(4));
    assert_eq!(limiter.paused_for(), secs(6));
}

#[both]
async fn a_share_scales_the_rates_and_the_burst_for_each_key() {
    let (sandbox, limiter) = (Sandbox::enter(), Limiter::named("api"));
    limiter.set_share(0.25);
    limiter.configure(DEFAULT.rate(10, secs(1)).burst(5).cost_rate(100, secs(1)));
    for key in [1, 2] {
        let (origin, mut starts) = (sandbox.elapsed(), Vec::new());
        for cost in [0, 0, 0, 50, 1] {
            let start = || Some((sandbox.elapsed() - origin).as_millis());
            starts.extend(
                retrying!(
                    limiter = "api",
                    limiter_key = key,
                    cost = cost,
                    async || start()
                )
                .await,
            );
        }
        assert_eq!(starts, [0, 0, 400, 800, 2_800]);
    }
    assert_eq!(limiter.rate_used(), ms(900));
}

#[tokio::test(start_paused = true)]
async fn a_burst_that_is_spent_does_not_stall_a_smaller_share_and_only_a_wait_for_the_rate_asks_for_more()
 {
    let (_sandbox, limiter) = (
        Sandbox::with_executor_clock(),
        api_limiter(DEFAULT.rate(100, secs(1)).burst(100)),
    );
    starts(100, 1).await;
    limiter.set_share(0.1);
    let (starts, waits) = join(starts(2, 1), async {
        (sleep(ms(1)).await, limiter.waits_for_rate()).1
    })
    .await;
    assert!(waits && starts[1] <= ms(201), "{starts:?}");

    limiter.configure(DEFAULT.concurrency(1));
    let hang = || {
        Box::pin(retrying!(limiter = "api", async || std::future::pending::<
            Option<()>,
        >()
        .await))
    };
    let mut calls = [hang(), hang()];
    calls
        .iter_mut()
        .for_each(|call| _ = poll_once(call.as_mut()));
    assert_eq!((limiter.waiting(), limiter.waits_for_rate()), (1, false));
}
