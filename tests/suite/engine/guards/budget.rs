//! Retry budgets.

use std::pin::Pin;
use std::sync::Barrier;
use std::time::Duration;

use retry_runtime::events::Reason;
use retry_runtime::{Budget, BudgetConfig};
use support::*;

/// Gives the number of retries that the call was granted.
fn retries(budget: &Budget, failures: u32) -> u32 {
    #[retry(max = 1_000, base = "0s", budget = budget)]
    fn call(budget: &Budget, flaky: &Flaky) -> Option<u32> {
        flaky.call().ok()
    }
    let flaky = Flaky::failing(failures);
    call(budget, &flaky);
    flaky.runs() - 1
}

fn strict(ratio: f64) -> Budget {
    Budget::new("strict", BudgetConfig::new().ratio(ratio).min_calls(0))
}

#[both]
async fn functions_that_name_one_budget_share_it_and_first_attempts_are_never_refused() {
    #[retry(budget = "db")]
    async fn read(flaky: &Flaky) -> Option<u32> {
        flaky.call().ok()
    }
    #[retry(budget = "db")]
    async fn write(flaky: &Flaky) -> Option<u32> {
        flaky.call().ok()
    }
    let (sandbox, flaky) = (Sandbox::enter(), Flaky::dead());
    Budget::named("db").configure(BudgetConfig::new().window(secs(3600)));
    for _ in 0..500 {
        read(&flaky).await;
        write(&flaky).await;
    }
    assert_eq!(flaky.runs(), 1_200);
    assert_eq!(
        (reasons(&sandbox)[18], reasons(&sandbox)[19]),
        (Reason::Exhausted, Reason::Budget)
    );
}

#[test]
fn a_ratio_of_six_tenths_grants_ten_calls_six_retries() {
    let (_sandbox, budget) = (Sandbox::enter(), strict(0.6));
    assert_eq!((0..10).map(|_| retries(&budget, u32::MAX)).sum::<u32>(), 6);
}

#[test]
fn eight_racing_threads_take_exactly_six() {
    #[retry(base = "0s", budget = budget)]
    fn call(budget: &Budget, all_counted: &Barrier, flaky: &Flaky) -> Option<u32> {
        if flaky.runs() == 0 {
            all_counted.wait();
        }
        flaky.call().ok()
    }
    for _ in 0..100 {
        let budget = Budget::new(
            "race",
            BudgetConfig::new()
                .ratio(0.6)
                .min_calls(0)
                .window(secs(3600)),
        );
        let (all_counted, services) = (Barrier::new(8), [(); 8].map(|()| Flaky::dead()));
        assert_eq!(retries(&budget, 0) + retries(&budget, 0), 0);
        std::thread::scope(|threads| {
            for flaky in &services {
                threads.spawn(|| call(&budget, &all_counted, flaky));
            }
        });
        assert_eq!(services.iter().map(Flaky::runs).sum::<u32>(), 8 + 6);
    }
}

#[tokio::test(start_paused = true)]
async fn calls_and_retries_age_out_on_a_paused_tokio_clock_too() {
    let budget = strict(0.5);
    assert_eq!(retries(&budget, 9), 1);
    tokio::time::advance(secs(9)).await;
    assert_eq!(retries(&budget, 9), 0);
    tokio::time::advance(secs(10)).await;
    assert_eq!(
        retries(&budget, 9),
        1,
        "a drained budget grants again one window later"
    );
    (0..1_000).for_each(|_| assert_eq!(retries(&budget, 0), 0));
    tokio::time::advance(secs(10)).await;
    (0..3).for_each(|_| assert_eq!(retries(&budget, 0), 0));
    assert_eq!(retries(&budget, 9), 2, "old calls earn nothing");
}

#[test]
fn calls_age_out_on_the_real_clock() {
    let budget = Budget::new(
        "real",
        BudgetConfig::new().ratio(0.5).min_calls(0).window(ms(800)),
    );
    (0..100).for_each(|_| assert_eq!(retries(&budget, 0), 0));
    std::thread::sleep(ms(850));
    assert!(retries(&budget, 9) <= 1);
}

#[test]
fn a_call_from_the_destructor_of_a_thread_local_does_not_panic() {
    static FLUSHES: Flaky = Flaky::failing(1);
    struct FlushOnExit;
    #[retry(base = "0s", budget = "exit", breaker = "exit", deadline = "1h")]
    fn flush(flaky: &Flaky) -> Option<u32> {
        flaky.call().ok()
    }
    impl Drop for FlushOnExit {
        fn drop(&mut self) {
            flush(&FLUSHES);
        }
    }
    thread_local!(static BUFFER: FlushOnExit = const { FlushOnExit });
    std::thread::spawn(|| BUFFER.with(|_| flush(&Flaky::failing(0))))
        .join()
        .unwrap();
    assert_eq!(FLUSHES.runs(), 2);
}

#[test]
fn bad_settings_are_clamped() {
    let _sandbox = Sandbox::enter();
    for window in [Duration::ZERO, Duration::MAX] {
        for (ratio, granted) in [(f64::NAN, 1), (-1.0, 0), (7.0, 7), (f64::INFINITY, 100)] {
            let budget = Budget::new(
                "wild",
                BudgetConfig::new().ratio(ratio).window(window).min_calls(0),
            );
            assert_eq!(retries(&budget, u32::MAX), granted);
        }
    }
}

#[test]
fn it_agrees_with_a_plain_model_under_random_calls_drops_and_clock_moves() {
    #[retry(base = "1s", budget = budget)]
    async fn dropped_in_its_wait(budget: &Budget) -> Option<()> {
        None
    }
    for seed in 0..100 {
        let (sandbox, mut rng) = (Sandbox::enter(), rng(seed));
        let (percent, min_calls) = (rng.random_range(0..150), rng.random_range(0..8));
        let budget = Budget::new(
            "model",
            BudgetConfig::new()
                .ratio(percent as f64 / 100.0)
                .min_calls(min_calls),
        );
        let (mut calls, mut granted) = (Vec::new(), Vec::new());
        for step in 0..300 {
            sandbox.advance(secs(pick(&mut rng, &[0, 0, 0, 0, 0, 1, 1, 7])));
            let now = sandbox.elapsed();
            calls.push(now);
            let recent =
                |times: &[Duration]| times.iter().filter(|time| now - **time < secs(10)).count();
            let (failures, real) = match rng.random_range(0..5) {
                4 => (
                    1,
                    poll_once(Box::pin(dropped_in_its_wait(&budget)).as_mut())
                        .is_pending()
                        .into(),
                ),
                failures => (failures, retries(&budget, failures)),
            };
            let mut expected = 0;
            while expected < failures
                && (recent(&calls) < min_calls as usize
                    || recent(&granted) * 100 < percent * recent(&calls))
            {
                granted.push(now);
                expected += 1;
            }
            assert_eq!(real, expected, "seed {seed}, step {step}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn it_bounds_retries_however_long_the_attempts_or_the_waits_last() {
    #[retry(timeout = timeout, base = wait, cap = wait, budget = budget)]
    async fn hang(
        timeout: Duration,
        wait: Duration,
        budget: &Budget,
        service: &Flaky,
    ) -> Option<()> {
        let _ = service.call();
        std::future::pending().await
    }
    let timeouts = [1, 5, 9, 10, 30, 200, 86_400].map(|seconds| (secs(seconds), ms(100), 10));
    for (timeout, wait, calls) in timeouts.into_iter().chain([(ms(1), secs(120), 1)]) {
        for workers in [100, 500] {
            let _sandbox = Sandbox::with_executor_clock();
            let (budget, service) = (Budget::new("hung", BudgetConfig::new()), Flaky::dead());
            let work = |_| async {
                for _ in 0..calls {
                    hang(timeout, wait, &budget, &service).await;
                }
            };
            futures::future::join_all((0..workers).map(work)).await;
            let load = f64::from(service.runs()) / f64::from(calls * workers);
            assert!(
                (1.1..=1.3).contains(&load),
                "{load} for {workers} workers, {timeout:?}, {wait:?}"
            );
        }
    }
}

/// A call whose first attempt fails when it is next polled.
fn started<'a>(
    budget: &'a Budget,
    service: &'a Flaky,
) -> Pin<Box<impl Future<Output = Option<u32>> + 'a>> {
    #[retry(max = 1, base = "0s", budget = budget, attempt = attempt)]
    async fn call(budget: &Budget, service: &Flaky) -> Option<u32> {
        if attempt.number() == 1 {
            tokio::task::yield_now().await;
        }
        service.call().ok()
    }
    let mut call = Box::pin(call(budget, service));
    assert!(poll_once(call.as_mut()).is_pending());
    call
}

#[test]
fn slow_calls_keep_the_retries_that_they_earned() {
    for seconds in [1, 11, 170, 3_000, 50_000, 5_000_000] {
        let (sandbox, budget, service) = (Sandbox::enter(), strict(0.2), Flaky::dead());
        let calls: Vec<_> = (0..100).map(|_| started(&budget, &service)).collect();
        sandbox.advance(secs(seconds));
        for call in calls {
            futures::executor::block_on(call);
        }
        assert_eq!(service.runs(), 120, "after {seconds} s");
    }
}

#[test]
fn for_slow_calls_it_agrees_with_a_plain_model_whose_window_reaches_back_to_their_start() {
    for seed in 0..100 {
        let (sandbox, mut rng, service) = (Sandbox::enter(), rng(seed), Flaky::dead());
        let budget = Budget::new("model", BudgetConfig::new().ratio(0.5).min_calls(3));
        let (mut calls, mut granted, mut in_flight) = (Vec::new(), Vec::new(), Vec::new());
        // Whole windows, and fewer than sixteen, since the reach is rounded up to one.
        for window in 0..15 {
            for _ in 0..rng.random_range(0..12) {
                if in_flight.is_empty() || rng.random() {
                    calls.push(window);
                    in_flight.push((started(&budget, &service), window));
                    continue;
                }
                let (call, start) = in_flight.swap_remove(rng.random_range(0..in_flight.len()));
                let since = |times: &[u32]| times.iter().filter(|time| **time >= start).count();
                let expected = since(&calls) < 3 || 2 * since(&granted) < since(&calls);
                granted.extend(expected.then_some(window));
                let before = service.runs();
                futures::executor::block_on(call);
                assert_eq!(
                    service.runs() - before,
                    1 + u32::from(expected),
                    "seed {seed}, window {window}"
                );
            }
            sandbox.advance(secs(10));
        }
    }
}

#[both]
async fn a_poll_costs_nothing_so_an_empty_budget_does_not_end_it_early() {
    #[retry(max = 9, budget = "jobs", until = |polls| *polls == 10)]
    async fn poll(flaky: &Flaky) -> std::io::Result<u32> {
        flaky.call()
    }
    let _sandbox = Sandbox::enter();
    Budget::named("jobs").configure(BudgetConfig::new().ratio(0.0).min_calls(0));
    assert_eq!(poll(&Flaky::failing(0)).await.unwrap(), 10);
}

#[test]
fn a_saved_call_earns_three_retries_unless_the_ratio_is_set() {
    for (config, earned) in [
        (BudgetConfig::new(), 3),
        (BudgetConfig::new().ratio(0.2), 0),
    ] {
        let (_sandbox, budget) = (Sandbox::enter(), Budget::new("db", config.min_calls(0)));
        for _ in 0..48 {
            retries(&budget, 0);
        }
        assert_eq!(retries(&budget, 1), 1);
        assert_eq!(retries(&budget, u32::MAX), 50 / 5 - 1 + earned);
        assert_eq!(
            retries(&budget, u32::MAX),
            1,
            "a call that was not saved earns only its share"
        );
    }
}
