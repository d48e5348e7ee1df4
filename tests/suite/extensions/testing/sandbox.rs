//! The sandbox: its clock, its seed, and what it keeps apart.

use std::sync::Barrier;

use retry_runtime::events::Reason;
use retry_runtime::http::HttpError;
use retry_runtime::{Breaker, BreakerState, Budget, Policy, overrides};
use support::*;

#[retry(base = "1h", cap = "1d")]
fn jittered() -> Option<()> {
    None
}

#[retry(max = 2, base = "1h", cap = "1d", jitter = "none")]
async fn three_hours() -> Option<()> {
    None
}

#[test]
fn a_seed_decides_the_jitter() {
    let waits = |seed| {
        let sandbox = Sandbox::with_seed(seed);
        jittered();
        assert_eq!(sandbox.elapsed(), sandbox.waits().iter().sum());
        sandbox.waits()
    };
    assert_eq!(waits(7), waits(7));
    assert_ne!(waits(7), waits(8));
}

#[alone]
#[test]
fn parallel_sandboxes_that_use_the_same_names_do_not_meet() {
    #[retry(max = 1, breaker = "db", budget = "db")]
    fn call(flaky: &Flaky) -> Option<u32> {
        flaky.call().ok()
    }
    let step = Barrier::new(2);
    std::thread::scope(|threads| {
        threads.spawn(|| {
            let _sandbox = Sandbox::enter();
            Breaker::named("db").force_open();
            overrides::set("*", "max = 0").unwrap();
            let result = call(&Flaky::failing(0));
            step.wait();
            step.wait();
            assert_eq!(result, None);
        });
        let _sandbox = Sandbox::enter();
        step.wait();
        let result = call(&Flaky::failing(1));
        step.wait();
        assert_eq!(result, Some(2));
    });
    assert!(Breaker::all().is_empty() && Budget::all().is_empty());
}

#[test]
fn sandboxes_nest_and_may_end_in_any_order() {
    let outer = Sandbox::enter();
    Breaker::named("db").force_open();
    let inner = Sandbox::enter();
    assert_eq!(Breaker::named("db").state(), BreakerState::Closed);
    drop(outer);
    jittered();
    assert_eq!(inner.waits().len(), 3);
}

#[tokio::test]
async fn waits_that_overlap_share_the_clock() {
    let sandbox = Sandbox::enter();
    tokio::join!(three_hours(), three_hours());
    assert_eq!(
        (sandbox.waits().len(), sandbox.elapsed()),
        (4, secs(3 * 3600))
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_handle_carries_it_into_tasks_and_threads() {
    let sandbox = Sandbox::enter();
    tokio::spawn(sandbox.handle().scope(three_hours()))
        .await
        .unwrap();
    let handle = sandbox.handle();
    let blocking = tokio::task::spawn_blocking(move || {
        let _inside = handle.enter();
        jittered()
    });
    blocking.await.unwrap();
    assert_eq!(sandbox.waits().len(), 5);

    let mut dropped_elsewhere = Box::pin(sandbox.handle().scope(three_hours()));
    assert!(poll_once(dropped_elsewhere.as_mut()).is_pending());
    std::thread::spawn(|| drop(dropped_elsewhere))
        .join()
        .unwrap();
    assert_eq!(reasons(&sandbox).last(), Some(&Reason::Cancelled));
}

#[test]
fn a_seed_gives_the_same_waits_each_time_and_another_gives_others() {
    #[retry(max = 4, base = "1s")]
    fn fail(status: u16, hint: &str) -> Result<(), HttpError> {
        Err(HttpError::new(status).retry_after(hint))
    }
    let waits = |seed| {
        let sandbox = Sandbox::with_seed(seed);
        for (status, hint) in [(404, ""), (503, ""), (503, "999"), (429, "10")] {
            fail(status, hint).unwrap_err();
        }
        [sandbox.waits(), Policy::new().waits().collect()].concat()
    };
    assert_eq!((waits(7), waits(7).len()), (waits(7), 11));
    assert!(
        waits(7)
            .iter()
            .zip(waits(8))
            .all(|(one, other)| *one != other)
    );
}
