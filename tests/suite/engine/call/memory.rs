//! What allocates, and what must not grow. The counter sees this thread alone.

use std::pin::pin;

use allocation_counter::measure;
use retry_runtime::{Breaker, BreakerConfig, Budget, BudgetConfig, CircuitOpen, Policy, stats};
use support::*;

#[retry(max = 3, base = "500ms", jitter = "full", on = retry_runtime::on::ConnectionError)]
fn plain() -> std::io::Result<u8> {
    Ok(1)
}

#[retry]
async fn plain_async() -> Option<u8> {
    Some(1)
}

#[retry(breaker = "healthy", budget = "healthy")]
fn guarded() -> Option<u8> {
    Some(1)
}

#[retry(policy = policy, deadline = "1h", timeout = "1h", nested = "outer", breaker = "keyed", key = 1, attempt = attempt)]
async fn everything(policy: Policy) -> Option<u32> {
    Some(attempt.number())
}

fn succeed() {
    assert!(plain().is_ok() && guarded().is_some());
    assert!(
        poll_once(pin!(plain_async())).is_ready()
            && poll_once(pin!(everything(Policy::new()))).is_ready()
    );
}

#[alone]
#[test]
fn a_first_try_success_and_a_rejection_allocate_nothing() {
    assert_eq!(
        measure(|| drop((plain(), poll_once(pin!(plain_async()))))).count_total,
        0,
        "not even the first"
    );
    succeed();
    assert_eq!(measure(succeed).count_total, 0);
    a_rejection_allocates_nothing();
    nor_does_a_success_after_a_flaky_spell();

    stats::enable();
    assert!(
        measure(succeed).count_total > 0,
        "the counters are made once"
    );
    assert_eq!(measure(succeed).count_total, 0);
}

fn a_rejection_allocates_nothing() {
    #[retry(max = 0, breaker = "down", open_error = Some)]
    fn unkeyed() -> Result<(), Option<CircuitOpen>> {
        Err(None)
    }
    #[retry(max = 0, breaker = "down", key = "host", open_error = Some)]
    fn keyed() -> Result<(), Option<CircuitOpen>> {
        Err(None)
    }
    Breaker::named("down").configure(BreakerConfig::new().failures(1).cooldown(secs(3600)));
    let rejected = || unkeyed().unwrap_err().is_some() & keyed().unwrap_err().is_some();
    assert!(!rejected() && rejected());
    assert_eq!(measure(|| assert!(rejected())).count_total, 0);
}

fn nor_does_a_success_after_a_flaky_spell() {
    #[retry(max = 0, breaker = "flaky", budget = "flaky")]
    fn call(answer: Option<()>) -> Option<()> {
        answer
    }
    assert!((0..9).all(|_| call(None).or_else(|| call(Some(()))).is_some()));
    assert_eq!(
        measure(|| assert!((0..500).all(|_| call(Some(())).is_some()))).count_total,
        0
    );
}

/// The bytes that a million steps leave behind, after some to warm up.
fn growth(mut step: impl FnMut(u32)) -> i64 {
    (0..20_000).for_each(&mut step);
    measure(|| (20_000..1_020_000).for_each(step)).bytes_current
}

#[test]
fn a_million_keys_leave_memory_flat() {
    #[retry(max = 0, breaker = breaker, key = key)]
    fn call(breaker: &Breaker, key: u32) -> Option<()> {
        key.is_multiple_of(2).then_some(())
    }
    let breaker = Breaker::new(
        "tenants",
        BreakerConfig::new().failures(1).failure_rate(0.5),
    );
    assert!(growth(|key| assert_eq!(call(&breaker, key).is_some(), key % 2 == 0)) < 100_000);
}

#[test]
fn a_million_open_and_close_cycles_leave_memory_flat() {
    #[retry(max = 0, breaker = breaker, budget = budget)]
    fn call(breaker: &Breaker, budget: &Budget, answer: Option<()>) -> Option<()> {
        answer
    }
    let sandbox = Sandbox::enter();
    let (breaker, budget) = (
        Breaker::new("db", BreakerConfig::new().failures(1)),
        Budget::new("db", BudgetConfig::new()),
    );
    let cycle = |_| {
        call(&breaker, &budget, None);
        sandbox.advance(secs(30));
        call(&breaker, &budget, Some(())).unwrap();
    };
    assert!(growth(cycle) < 10_000);
}

#[test]
fn a_budget_is_under_10_kb_however_many_threads_use_it() {
    #[retry(max = 1, base = "0s", budget = budget)]
    fn call(budget: &Budget, answer: Option<()>) -> Option<()> {
        answer
    }
    let mut budget = None;
    assert!(
        measure(|| budget = Some(Budget::new("tenant", BudgetConfig::new()))).bytes_total < 10_000
    );
    let (budget, all_alive) = (budget.unwrap(), std::sync::Barrier::new(512));
    let grows = || {
        all_alive.wait();
        let kept = measure(|| assert!(call(&budget, Some(())).is_some())).bytes_current;
        all_alive.wait();
        kept
    };
    std::thread::scope(|threads| {
        let users: Vec<_> = (0..512).map(|_| threads.spawn(grows)).collect();
        assert_eq!(
            users
                .into_iter()
                .map(|user| user.join().unwrap())
                .sum::<i64>(),
            0
        );
    });
}

#[alone]
#[test]
#[ignore = "takes a minute without optimization: .ci/run release"]
fn ten_million_retries_leave_memory_flat() {
    let most_bytes = |retries: u32| {
        let bytes = measure(|| {
            let last = retrying!(max = "forever", base = "0s", log = false, |attempt| Some(
                attempt.number()
            )
            .filter(|number| *number > retries));
            assert_eq!(last, Some(retries + 1));
        });
        bytes.bytes_max
    };
    assert!(most_bytes(10) >= most_bytes(10_000_000));
}

#[alone]
#[test]
fn an_uncontended_permit_allocates_nothing_and_keys_take_bounded_memory() {
    #[retry(limiter = "adaptive", deadline = "1h", timeout = "1h")]
    async fn adaptive() -> Option<u8> {
        Some(1)
    }
    #[retry(limiter = "rated", limiter_key = key, cost = 2)]
    fn rated(key: u32) -> Option<u8> {
        Some(1)
    }
    let config = retry_runtime::LimiterConfig::new()
        .rate(1_000, secs(1))
        .burst(9_999)
        .max_keys(100);
    retry_runtime::Limiter::named("rated").configure(config);
    let succeed = || assert!(rated(0).is_some() && poll_once(pin!(adaptive())).is_ready());
    succeed();
    assert_eq!(
        measure(|| (0..1_000).for_each(|_| succeed())).count_total,
        0
    );
    assert!(
        measure(|| assert!((0..50_000).all(|key| rated(key).is_some()))).bytes_current
            < 100 * 1_200
    );
}

#[alone]
#[tokio::test(start_paused = true)]
async fn a_call_that_ends_before_its_hedge_allocates_no_more_than_one_with_a_timeout() {
    async fn brief() -> Option<()> {
        let mut polls = 0..1;
        std::future::poll_fn(|_| {
            polls
                .next()
                .map_or(Some(()).into(), |_| std::task::Poll::Pending)
        })
        .await
    }
    fn allocations<F: Future>(call: impl Fn() -> F) -> u64 {
        let run = |calls| {
            (0..calls).for_each(|_| {
                assert!(
                    (0..2)
                        .fold((Box::pin(call()), false), |(mut call, _), _| {
                            let is_ready = poll_once(call.as_mut()).is_ready();
                            (call, is_ready)
                        })
                        .1
                )
            })
        };
        run(200);
        let measured = measure(|| run(5_000));
        assert_eq!(measured.bytes_current, 0);
        measured.count_total
    }
    let with_timeout = allocations(|| retrying!(timeout = "1h", async || brief().await));
    assert_eq!(
        allocations(|| retrying!(hedge = "1h", timeout = "2h", async || brief().await)),
        with_timeout
    );
    assert!(allocations(|| retrying!(hedge = "1h", async || brief().await)) <= with_timeout);
}

#[alone]
#[test]
fn the_samples_of_a_quantile_take_fixed_memory() {
    let call = || assert!(poll_once(pin!(retrying!(hedge = "p95", async || Some(())))).is_ready());
    call();
    assert_eq!(measure(|| (0..5_000).for_each(|_| call())).count_total, 0);
}
