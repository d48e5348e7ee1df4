//! Who gets a permit, when, and who is refused.

use std::future::pending;
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Poll;
use std::time::Duration;

use futures::future::{join, join_all};
use retry_runtime::events::{Event, Reason};
use retry_runtime::on::Transient;
use retry_runtime::{
    Breaker, BreakerConfig, BreakerState, CircuitOpen, LimitExceeded, Limiter, LimiterConfig, stats,
};
use support::*;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const DEFAULT: LimiterConfig = LimiterConfig::new();

#[retry(limiter = "api", deadline = deadline)]
async fn work(length: Duration, deadline: Option<Duration>) -> anyhow::Result<()> {
    sleep(length).await;
    Ok(())
}

/// A call that has been polled once, and never ends by itself.
fn arrive() -> Pin<Box<impl Future<Output = Option<()>>>> {
    let mut call = Box::pin(retrying!(limiter = "api", async || pending::<Option<()>>().await));
    assert!(poll_once(call.as_mut()).is_pending());
    call
}

fn counts(limiter: &Limiter) -> (usize, usize) {
    (limiter.in_flight(), limiter.waiting())
}

fn refusal(result: anyhow::Result<()>) -> LimitExceeded {
    result.unwrap_err().downcast().unwrap()
}

#[test]
fn a_permit_passes_on_when_its_waiter_is_dropped_just_as_it_is_granted() {
    let (_sandbox, limiter) = (Sandbox::enter(), api_limiter(DEFAULT.concurrency(1)));
    let (holder, granted) = (arrive(), arrive());
    let mut next = Box::pin(retrying!(limiter = "api", async || Some(())));
    assert!(poll_once(next.as_mut()).is_pending());
    drop(holder);
    assert_eq!(counts(&limiter), (1, 1));
    drop(granted);
    assert_eq!(
        (poll_once(next.as_mut()), counts(&limiter)),
        (Poll::Ready(Some(())), (0, 0))
    );
}

#[test]
fn threads_and_tasks_go_in_the_order_in_which_they_came() {
    let (sandbox, limiter, order) = (
        Sandbox::enter(),
        api_limiter(DEFAULT.concurrency(1)),
        Shared::default(),
    );
    let (holder, handle) = (arrive(), sandbox.handle());
    std::thread::scope(|scope| {
        for number in 0..6 {
            let (note, handle) = (|number| (order.push(number), Some(())).1, &handle);
            scope.spawn(move || {
                let _sandbox = handle.enter();
                match number % 2 {
                    0 => retrying!(limiter = "api", || note(number)),
                    _ => futures::executor::block_on(retrying!(limiter = "api", async || note(
                        number
                    ))),
                }
            });
            while limiter.waiting() <= number {
                std::thread::yield_now();
            }
        }
        drop(holder);
        retrying!(limiter = "api", || (order.push(6), Some(())).1);
    });
    assert_eq!(order.take(), [0, 1, 2, 3, 4, 5, 6]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_holds_no_permit_through_its_backoff_and_keeps_its_place() {
    #[retry(base = "1500ms", jitter = "none", limiter = "api")]
    async fn call(number: u32, flaky: Flaky, order: &Shared<u32>) -> Option<u32> {
        order.push(number);
        sleep(secs(1)).await;
        flaky.call().ok()
    }
    let (sandbox, order) = (Sandbox::with_executor_clock(), Shared::default());
    api_limiter(DEFAULT.concurrency(1));
    join_all((0..5).map(|number| call(number, Flaky::failing(u32::from(number == 0)), &order)))
        .await;
    assert_eq!(
        (order.take(), sandbox.elapsed()),
        (vec![0, 1, 2, 0, 3, 4], secs(6))
    );
}

#[tokio::test(start_paused = true)]
async fn the_queue_counts_towards_neither_timeout_nor_slow_call_nor_reset_after_nor_attempts() {
    #[retry(max = 1, base = "0s", timeout = "2s", reset_after = "2s", worker = false, breaker = "api", limiter = "api", attempt = attempt)]
    async fn call(flaky: Flaky) -> std::io::Result<u32> {
        sleep(secs(1)).await;
        flaky.call().map(|_| attempt.number())
    }
    let _sandbox = Sandbox::with_executor_clock();
    Breaker::named("api").configure(BreakerConfig::new().failures(3).slow_call(secs(2)));
    let limiter = api_limiter(DEFAULT.concurrency(1));
    let numbers = join_all((0..9).map(|_| call(Flaky::failing(0)))).await;
    assert!(numbers.into_iter().all(|number| number.unwrap() == 1));

    let pause = async { (sleep(ms(500)).await, limiter.pause(secs(9))) };
    assert_eq!(
        join(call(Flaky::dead()), pause)
            .await
            .0
            .unwrap_err()
            .to_string(),
        "2"
    );
}

#[tokio::test(start_paused = true)]
async fn the_deadline_and_the_queue_timeout_each_bound_the_wait() {
    for (config, deadline, expected) in [
        (DEFAULT, Some(secs(3)), secs(3)),
        (DEFAULT.queue_timeout(secs(2)), Some(secs(3)), secs(2)),
        (DEFAULT.queue_timeout(secs(4)), None, secs(4)),
        (DEFAULT.queue_timeout(secs(0)), None, secs(0)),
        (DEFAULT.max_queue(0), None, secs(0)),
    ] {
        for sandbox in [
            Sandbox::enter as fn() -> Sandbox,
            Sandbox::with_executor_clock,
        ] {
            let (sandbox, limiter, _holder) =
                (sandbox(), api_limiter(config.concurrency(1)), arrive());
            let refusal = refusal(work(secs(1), deadline).await);
            assert_eq!(
                (refusal.name(), refusal.retry_in(), sandbox.elapsed()),
                ("api", None, expected)
            );
            assert_eq!((counts(&limiter), sandbox.waits()), ((1, 0), vec![]));
            assert!(matches!(
                sandbox.events()[..],
                [Event::End {
                    reason: Reason::Limited,
                    attempts: 0,
                    ..
                }]
            ));
        }
    }
}

#[test]
fn a_blocking_wait_is_bounded_too_also_by_a_deadline_around_it() {
    let (sandbox, _, _holder) = (
        Sandbox::enter(),
        api_limiter(DEFAULT.concurrency(1)),
        arrive(),
    );
    assert_eq!(
        retrying!(max = 0, deadline = "30ms", || retrying!(
            limiter = "api",
            || Some(())
        )),
        None
    );
    assert_eq!(
        (sandbox.elapsed(), reasons(&sandbox)[0]),
        (ms(30), Reason::Limited)
    );
}

#[tokio::test(start_paused = true)]
async fn a_waiter_without_time_to_finish_is_refused_but_not_a_call_that_can_start_at_once() {
    let (sandbox, _) = (
        Sandbox::with_executor_clock(),
        api_limiter(DEFAULT.concurrency(1)),
    );
    let results = join_all((0..9).map(|_| work(secs(1), Some(ms(4_200))))).await;
    assert_eq!(
        results.iter().map(Result::is_ok).collect::<Vec<_>>(),
        [&[true; 3][..], &[false; 6]].concat()
    );
    assert_eq!(
        sandbox.elapsed(),
        secs(3),
        "the fourth had 1.2 s left, and needed 1.5"
    );
    work(secs(1), Some(ms(1))).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_service_that_slows_down_under_a_full_queue_is_seen_to() {
    #[retry(max = 0, timeout = "10s", deadline = "10s", limiter = "api")]
    async fn call(length: Duration) -> std::io::Result<()> {
        sleep(length).await;
        Ok(())
    }
    let _sandbox = (
        Sandbox::with_executor_clock(),
        api_limiter(DEFAULT.concurrency(2)),
    );
    let arrive = async |number: u32| {
        sleep(ms(2) * number).await;
        call(if number < 12_000 { ms(10) } else { ms(200) })
            .await
            .is_ok()
            && number >= 12_000
    };
    let tasks: Vec<_> = (0..22_000)
        .map(|number| tokio::spawn(arrive(number)))
        .collect();
    let slow_successes = join_all(tasks)
        .await
        .into_iter()
        .filter(|is_ok| *is_ok.as_ref().unwrap())
        .count();
    assert!(slow_successes > 180, "{slow_successes} of the 200 that fit");
}

#[test]
fn a_full_queue_refuses_at_once_and_has_room_again_when_one_leaves() {
    let (_sandbox, limiter) = (
        Sandbox::enter(),
        api_limiter(DEFAULT.concurrency(1).max_queue(2)),
    );
    let mut calls = vec![arrive(), arrive(), arrive()];
    assert_eq!(retrying!(limiter = "api", || Some(())), None);
    calls.pop();
    calls.push(arrive());
    assert_eq!(
        (counts(&limiter), stats::snapshot().limiters[0].refused),
        ((1, 2), 1)
    );
}

#[tokio::test(start_paused = true)]
async fn new_settings_reach_the_waiters() {
    let (_sandbox, limiter) = (
        Sandbox::with_executor_clock(),
        api_limiter(DEFAULT.concurrency(2)),
    );
    let mut calls: Vec<_> = (0..6).map(|_| arrive()).collect();
    assert_eq!(counts(limiter.configure(DEFAULT.concurrency(4))), (4, 2));
    limiter.configure(DEFAULT.concurrency(1));
    calls.drain(..2);
    assert_eq!(counts(&limiter), (2, 2));

    let shorten = async {
        (
            sleep(secs(1)).await,
            limiter.configure(DEFAULT.concurrency(1).queue_timeout(secs(2))),
        )
    };
    let start = tokio::time::Instant::now();
    assert!(join(work(secs(1), None), shorten).await.0.is_err());
    assert_eq!(start.elapsed(), secs(2));
}

#[both]
async fn a_refusal_is_converted_or_goes_to_the_fallback_and_is_not_transient() {
    #[retry(max = "forever", limiter = "api", limiter_error = |refusal| refusal.retry_in())]
    async fn converted() -> Result<(), Option<Duration>> {
        Ok(())
    }
    #[retry(limiter = "api", fallback = |_| Ok(7))]
    async fn cached() -> std::io::Result<u8> {
        Ok(1)
    }
    let sandbox = Sandbox::enter();
    api_limiter(DEFAULT.queue_timeout(secs(1))).pause(secs(5));
    assert_eq!(
        (converted().await, cached().await.unwrap()),
        (Err(Some(secs(5))), 7)
    );
    let inner = async || retrying!(limiter = "api", async || std::io::Result::Ok(())).await;
    let error = retrying!(on = Transient, async || inner().await)
        .await
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "limiter `api` refused the call: its turn would come after `queue_timeout`"
    );
    assert_eq!(
        reasons(&sandbox),
        [
            Reason::Limited,
            Reason::Limited,
            Reason::Limited,
            Reason::Permanent
        ]
    );
    assert_eq!(sandbox.elapsed(), secs(0));
}

#[both]
async fn what_the_breaker_refuses_or_delays_holds_no_permit_and_pays_no_rate() {
    #[retry(policy = policy, breaker = "api", limiter = "api")]
    async fn call(policy: retry_runtime::Policy, flaky: &Flaky) -> anyhow::Result<u32> {
        Ok(flaky.call()?)
    }
    let (sandbox, flaky, policy) = (
        Sandbox::enter(),
        Flaky::failing(1),
        retry_runtime::Policy::new(),
    );
    Breaker::named("api").configure(BreakerConfig::new().failures(1).cooldown(secs(30)));
    let limiter = api_limiter(DEFAULT.rate(1, secs(20)).concurrency(1));
    call(policy, &flaky).await.unwrap_err();
    assert!(call(policy, &flaky).await.unwrap_err().is::<CircuitOpen>());
    assert_eq!((sandbox.elapsed(), counts(&limiter)), (secs(0), (0, 0)));
    call(policy.forever(), &flaky).await.unwrap();
    assert_eq!(
        (sandbox.elapsed().as_secs(), Breaker::named("api").state()),
        (30, BreakerState::Closed)
    );
}

#[tokio::test(start_paused = true)]
async fn a_breaker_that_opens_meanwhile_empties_the_queue_and_a_probe_may_queue() {
    #[retry(max = 0, breaker = "api", budget = "api", limiter = "api")]
    async fn call(flaky: &Flaky) -> anyhow::Result<u32> {
        sleep(ms(100)).await;
        Ok(flaky.call()?)
    }
    let (sandbox, flaky) = (Sandbox::with_executor_clock(), Flaky::failing(1));
    Breaker::named("api").configure(BreakerConfig::new().failures(1).cooldown(secs(30)));
    let limiter = api_limiter(DEFAULT.rate(1, secs(1)));
    join_all((0..20).map(|_| call(&flaky))).await;
    assert_eq!(
        (flaky.runs(), sandbox.elapsed(), counts(&limiter)),
        (1, secs(1), (0, 0))
    );

    sleep(secs(30)).await;
    limiter.pause(secs(5));
    assert!(
        join_all((0..3).map(|_| call(&flaky)))
            .await
            .iter()
            .all(Result::is_ok)
    );
}

#[both]
async fn shutdown_ends_a_wait_in_the_queue_with_the_refusal_or_its_own_error() {
    let (sandbox, limiter, stop) = (
        Sandbox::enter(),
        api_limiter(DEFAULT),
        AtomicBool::new(false),
    );
    let pause_and_stop = |_: &_, _: &_| {
        limiter.pause(secs(60));
        stop.store(true, SeqCst);
    };
    let flaky = Flaky::dead();
    pause_and_stop(&(), &());
    let refused = retrying!(
        limiter = "api",
        shutdown = &stop,
        fallback = |_| Ok(0),
        async || anyhow::Ok(flaky.call()?)
    )
    .await;
    assert!(refused.unwrap_err().is::<LimitExceeded>());
    assert_eq!(
        retrying!(limiter = "api", shutdown = &stop, async || flaky
            .call()
            .ok())
        .await,
        None
    );
    assert_eq!(
        (reasons(&sandbox), flaky.runs(), counts(&limiter)),
        (vec![Reason::Shutdown; 2], 0, (0, 0))
    );
    assert_eq!(
        (sandbox.elapsed(), stats::snapshot().limiters[0].refused),
        (secs(0), 0)
    );
}

#[test]
fn shutdown_reaches_threads_and_tasks_that_are_already_waiting() {
    #[retry(limiter = limiter, shutdown = token.cancelled(), shutdown_error = || "stopped", limiter_error = |_| "full")]
    async fn task(limiter: &Limiter, token: &CancellationToken) -> Result<(), &'static str> {
        Ok(())
    }
    let (limiter, token, flag) = (
        Limiter::new("api", DEFAULT),
        CancellationToken::new(),
        AtomicBool::new(false),
    );
    limiter.pause(secs(3_600));
    std::thread::scope(|scope| {
        let task = scope.spawn(|| futures::executor::block_on(assert_send(task(&limiter, &token))));
        scope.spawn(|| {
            assert!(
                retrying!(limiter = limiter, shutdown = token.cancelled(), || Some(())).is_none()
            )
        });
        scope.spawn(|| {
            assert!(retrying!(limiter = limiter, shutdown = &flag, || Some(())).is_none())
        });
        while limiter.waiting() < 3 {
            std::thread::yield_now();
        }
        token.cancel();
        flag.store(true, SeqCst);
        assert_eq!(task.join().unwrap(), Err("stopped"));
    });
    assert_eq!(counts(&limiter), (0, 0));
}

#[test]
fn a_dropped_waiter_ends_as_cancelled_with_no_attempt() {
    let (sandbox, _, _holder) = (
        Sandbox::enter(),
        api_limiter(DEFAULT.concurrency(1)),
        arrive(),
    );
    drop(arrive());
    assert!(matches!(
        sandbox.events()[..],
        [Event::End {
            reason: Reason::Cancelled,
            attempts: 0,
            ..
        }]
    ));
}

#[test]
fn each_key_has_its_own_limit_and_one_in_use_is_never_evicted() {
    let (_sandbox, limiter) = (
        Sandbox::enter(),
        api_limiter(DEFAULT.concurrency(1).max_keys(2).max_queue(0)),
    );
    let call = |key: u32| retrying!(limiter = "api", limiter_key = key, || Some(()));
    let hold = |key: u32| {
        let mut call = Box::pin(retrying!(limiter = "api", limiter_key = key, async || {
            pending::<Option<()>>().await
        }));
        assert!(poll_once(call.as_mut()).is_pending());
        call
    };
    let holders: Vec<_> = (0..20).map(hold).collect();
    assert!((20..2_000).all(|key| call(key).is_some()) && (0..20).all(|key| call(key).is_none()));
    assert_eq!(
        (retrying!(limiter = "api", || Some(())), counts(&limiter)),
        (Some(()), (20, 0))
    );
    drop(holders);
    assert_eq!(counts(&limiter), (0, 0));
}

#[both]
async fn the_option_takes_a_name_a_handle_or_nothing() {
    const NAME: &str = "api";
    let (_sandbox, own) = (
        Sandbox::enter(),
        std::sync::Arc::new(Limiter::new("own", DEFAULT)),
    );
    let in_flight = || Some((Limiter::named(NAME).in_flight(), own.in_flight()));
    assert_eq!(
        retrying!(limiter = NAME, cost = 5_000_000_000, async || in_flight()).await,
        Some((1, 0))
    );
    assert_eq!(
        retrying!(limiter = own, limiter_key = "a", async || in_flight()).await,
        Some((0, 1))
    );
    assert_eq!(
        retrying!(
            limiter = None::<Limiter>,
            cost = -1 + 3,
            async || in_flight()
        )
        .await,
        Some((0, 0))
    );
}

#[both]
async fn settings_out_of_range_are_clamped_and_nothing_panics() {
    let (most, never) = (usize::MAX, Duration::MAX);
    let _sandbox = Sandbox::enter();
    for (config, concurrency) in [
        (DEFAULT.concurrency(0), 1),
        (DEFAULT.adaptive(9, 3), 3),
        (DEFAULT.adaptive(0, most).max_keys(0), 20),
        (
            DEFAULT
                .adaptive(50, 60)
                .queue_timeout(never)
                .max_queue(most),
            50,
        ),
        (DEFAULT.concurrency(most), most),
        (DEFAULT.rate(0, never).burst(0), most),
        (DEFAULT.rate(u32::MAX, Duration::ZERO).burst(u32::MAX), most),
        (DEFAULT.cost_rate(0, never).queue_timeout(secs(1)), most),
        (DEFAULT.cost_rate(u64::MAX, Duration::ZERO), most),
    ] {
        let limiter = Limiter::new("odd", config);
        assert_eq!(limiter.concurrency(), concurrency);
        for key in [1, 1, 2] {
            retrying!(
                limiter = limiter,
                limiter_key = key,
                cost = u64::MAX,
                deadline = never,
                async || Some(())
            )
            .await;
        }
        limiter.configure(DEFAULT.rate(1, secs(1))).pause(never);
        assert_eq!(
            (limiter.paused_for(), counts(&limiter)),
            (secs(30 * 86_400), (0, 0))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_outlier_another_function_or_an_old_spell_refuses_no_call_that_has_time() {
    let (_sandbox, _) = (
        Sandbox::with_executor_clock(),
        api_limiter(DEFAULT.rate(10, secs(1))),
    );
    let all_succeed = async |length| {
        join_all((0..10).map(|_| work(length, Some(ms(1_100)))))
            .await
            .iter()
            .all(Result::is_ok)
    };
    work(secs(30), Some(secs(60))).await.unwrap();
    assert!(all_succeed(ms(5)).await && all_succeed(ms(5)).await);
    let upload = || {
        retrying!(limiter = "api", deadline = "1m", async || (
            sleep(secs(30)).await,
            Some(())
        )
            .1)
    };
    join_all((0..20).map(|_| upload())).await;
    assert!(all_succeed(ms(5)).await);
    join_all((0..20).map(|_| work(secs(30), Some(secs(60))))).await;
    sleep(secs(2)).await;
    assert!(all_succeed(ms(5)).await);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_needs_most_of_its_deadline_may_still_wait_a_little() {
    let _sandbox = (
        Sandbox::with_executor_clock(),
        api_limiter(DEFAULT.rate(100, secs(1))),
    );
    for _ in 0..3 {
        assert!(
            join_all((0..10).map(|_| work(ms(700), Some(secs(1)))))
                .await
                .iter()
                .all(Result::is_ok)
        );
    }
}
