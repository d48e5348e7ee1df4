//! Concurrent calls in a sandbox end as they would on a real clock.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use futures::future::join_all;
use retry_runtime::events::Reason;
use retry_runtime::{Breaker, BreakerConfig};
use support::*;
use tokio::task::yield_now;

#[retry(max = 1, base = wait, jitter = "none", attempt = attempt)]
async fn wait_once(wait: Duration) -> Option<Duration> {
    (attempt.number() > 1).then_some(wait)
}

#[derive(Clone, Copy)]
struct Plan {
    id: usize,
    base: Duration,
    failures: u32,
    /// The attempt that hangs until its timeout.
    hangs: u32,
    timeout: Duration,
    deadline: Duration,
    yields: u32,
    inner_wait: Option<Duration>,
}

/// Each step of each call, with the time at which it happened.
#[derive(Clone)]
struct Trace(
    Shared<(Duration, usize, String)>,
    Arc<dyn Fn() -> Duration + Send + Sync>,
);

impl Trace {
    fn note(&self, plan: Plan, step: impl std::fmt::Debug) {
        self.0.push((self.1(), plan.id, format!("{step:?}")));
    }
}

async fn run(plan: Plan, trace: Trace, breaker: Breaker) {
    #[retry(max = 4, base = plan.base, cap = "30d", jitter = "none", timeout = plan.timeout, deadline = plan.deadline, breaker = breaker, attempt = attempt)]
    async fn call(plan: Plan, trace: &Trace, breaker: &Breaker) -> Option<u32> {
        trace.note(plan, attempt.number());
        for _ in 0..plan.yields {
            yield_now().await;
        }
        if let Some(wait) = plan.inner_wait {
            wait_once(wait).await;
        }
        if attempt.number() == plan.hangs {
            std::future::pending::<()>().await;
        }
        Some(attempt.number()).filter(|number| *number > plan.failures)
    }
    wait_once(plan.base / 2).await;
    for _ in 0..2 {
        trace.note(plan, call(plan, &trace, &breaker).await);
        yield_now().await;
    }
}

fn trace_of(plans: &[Plan], in_sandbox: bool, spawned: bool) -> Vec<(Duration, usize, String)> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    runtime.block_on(async {
        let (sandbox, start) = (in_sandbox.then(Sandbox::enter), tokio::time::Instant::now());
        let handle = sandbox.as_ref().map(Sandbox::handle);
        let now = move || {
            handle
                .as_ref()
                .map_or_else(|| start.elapsed(), |handle| handle.enter().elapsed())
        };
        let trace = Trace(Shared::default(), Arc::new(now));
        let breaker = Breaker::new(
            "shared",
            BreakerConfig::new().failures(6).cooldown(secs(100_000)),
        );
        let calls = plans
            .iter()
            .map(|plan| run(*plan, trace.clone(), breaker.clone()));
        if spawned {
            join_all(calls.map(tokio::spawn))
                .await
                .into_iter()
                .for_each(Result::unwrap);
        } else {
            join_all(calls).await;
        }
        trace.0.take()
    })
}

#[test]
fn random_calls_give_the_same_order_and_results_as_on_tokios_paused_clock() {
    for seed in 0..60 {
        let (mut rng, count) = (rng(seed), [2, 3, 8, 40][seed as usize % 4]);
        let mut plan = |id| {
            // From so wide a range that no two calls wake at once, since an executor may order
            // those as it likes.
            let mut time = |most: u64| ms(2 * rng.random_range(1..most * 50_000_000));
            let (base, timeout, deadline, inner) = (time(1), time(2), time(20), time(1));
            let [failures, hangs, yields] = [6, 8, 6].map(|end| rng.random_range(0..end));
            Plan {
                id,
                base,
                failures,
                hangs,
                timeout,
                deadline,
                yields,
                inner_wait: rng.random_bool(0.3).then_some(inner),
            }
        };
        let plans: Vec<_> = (0..count).map(&mut plan).collect();
        for spawned in [false, true] {
            assert_eq!(
                trace_of(&plans, true, spawned),
                trace_of(&plans, false, spawned),
                "seed {seed}, {spawned}"
            );
        }
    }
}

#[test]
fn the_shorter_wait_wins_on_another_executor_too() {
    let sandbox = Sandbox::enter();
    let race =
        futures::future::select_all([20, 1, 5].map(|seconds| Box::pin(wait_once(secs(seconds)))));
    assert_eq!(
        (futures::executor::block_on(race).0, sandbox.elapsed()),
        (Some(secs(1)), secs(1))
    );
}

#[tokio::test(start_paused = true)]
async fn moving_the_clock_wakes_only_what_is_due() {
    #[derive(Default)]
    struct Wakes(AtomicU32);
    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, SeqCst);
        }
    }
    #[retry(max = 0, timeout = timeout)]
    async fn hang(timeout: Duration) -> Option<()> {
        std::future::pending().await
    }
    let sandbox = Sandbox::enter();
    let mut calls: Vec<_> = (1..=100)
        .map(|seconds| (Box::pin(hang(secs(seconds))), Arc::<Wakes>::default()))
        .collect();
    for (call, wakes) in &mut calls {
        assert!(
            call.as_mut()
                .poll(&mut Context::from_waker(&Waker::from(wakes.clone())))
                .is_pending()
        );
    }
    sandbox.advance(secs(3));
    let wakes: Vec<_> = calls
        .iter()
        .map(|(_, wakes)| wakes.0.load(SeqCst))
        .collect();
    assert_eq!(wakes, [vec![1; 3], vec![0; 97]].concat());
}

#[tokio::test]
async fn a_wait_that_is_put_aside_holds_up_no_other() {
    let sandbox = Sandbox::enter();
    let later = tokio::spawn(wait_once(secs(20)));
    yield_now().await;
    let mut aside = Box::pin(wait_once(secs(1)));
    assert!(poll_once(aside.as_mut()).is_pending());
    assert_eq!(
        (later.await.unwrap(), aside.await, sandbox.elapsed()),
        (Some(secs(20)), Some(secs(1)), secs(20))
    );
}

#[tokio::test]
async fn another_executor_inside_a_task_gets_through_its_waits() {
    let sandbox = Sandbox::enter();
    tokio::spawn(async { futures::executor::block_on(wait_once(secs(5))) })
        .await
        .unwrap();
    assert_eq!(sandbox.elapsed(), secs(5));
}

#[tokio::test(start_paused = true)]
async fn with_the_executors_clock_it_still_isolates_seeds_and_records() {
    #[retry(max = u32::MAX, base = "1s", breaker = "executor clock")]
    async fn worker(runs: &Cell<u32>) -> Option<()> {
        runs.set(runs.get() + 1);
        None
    }
    let waits = async || {
        let (sandbox, runs) = (Sandbox::with_executor_clock(), Cell::new(0));
        Breaker::named("executor clock").configure(BreakerConfig::new().failures(1_000));
        assert!(tokio::time::timeout(secs(60), worker(&runs)).await.is_err());
        assert_eq!(
            (sandbox.elapsed(), reasons(&sandbox)),
            (secs(60), vec![Reason::Cancelled])
        );
        assert_eq!(
            (sandbox.waits().len(), Breaker::all().len()),
            (runs.get() as usize, 1)
        );
        sandbox.advance(secs(5));
        assert_eq!(sandbox.elapsed(), secs(65));
        sandbox.waits()
    };
    assert_eq!(waits().await, waits().await);
}

#[tokio::test(start_paused = true)]
async fn a_thread_outside_the_runtime_reads_the_executors_clock_too() {
    let sandbox = Sandbox::with_executor_clock();
    tokio::time::sleep(secs(100)).await;
    let handle = sandbox.handle();
    assert_eq!(
        std::thread::spawn(move || handle.enter().elapsed())
            .join()
            .unwrap(),
        secs(100)
    );
}
