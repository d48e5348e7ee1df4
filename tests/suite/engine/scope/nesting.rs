//! `nested`, and an outer deadline.

use std::io;
use std::pin::pin;
use std::sync::Arc;

use retry_runtime::events::Reason;
use support::*;
use tokio::task::yield_now;

#[also_as_block]
#[both]
async fn three_layers_make_10_attempts_by_default_and_4_with_either_setting() {
    macro_rules! runs {
        ([$($top:tt)*], [$($middle:tt)*]) => {{
            #[retry(max = 3)]
            async fn bottom(flaky: &Flaky) -> io::Result<u32> {
                flaky.call()
            }
            #[retry(max = 3, $($middle)*)]
            async fn middle(flaky: &Flaky) -> io::Result<u32> {
                bottom(flaky).await
            }
            #[retry(max = 3, $($top)*)]
            async fn top(flaky: &Flaky) -> io::Result<u32> {
                middle(flaky).await
            }
            let flaky = Flaky::dead();
            top(&flaky).await.unwrap_err();
            flaky.runs()
        }};
    }
    let _sandbox = Sandbox::enter();
    assert_eq!(runs!([], []), 10);
    assert_eq!(runs!([nested = "outer"], [nested = "outer"]), 4);
    assert_eq!(runs!([nested = "inner"], [nested = "inner"]), 4);
    assert_eq!(runs!([nested = "outer"], [deadline = "1h"]), 4);
    assert_eq!(runs!([nested = "inner"], [nested = "outer"]), 4);
    assert_eq!(runs!([nested = "inner"], []), 7);
}

#[also_as_block]
#[both]
async fn inner_still_retries_its_own_failures_and_permanent_errors_from_inside() {
    #[retry(when = |error| *error != "permanent")]
    async fn inner(answer: Result<(), &'static str>) -> Result<(), &'static str> {
        answer
    }
    #[retry(max = 9, nested = "inner", attempt = attempt)]
    async fn outer() -> Result<(), u32> {
        let _ = inner([Ok(()), Err("permanent"), Err("down")][attempt.number() as usize - 1]).await;
        Err(attempt.number())
    }
    let sandbox = Sandbox::enter();
    assert_eq!(
        (outer().await, reasons(&sandbox).pop()),
        (Err(3), Some(Reason::Nested))
    );
}

#[retry(base = "0s")]
fn blocking_leaf(flaky: &Flaky) -> io::Result<u32> {
    flaky.call()
}

#[retry(base = "0s")]
async fn leaf(flaky: &Flaky) -> io::Result<u32> {
    yield_now().await;
    flaky.call()
}

/// How often an ordinary call runs, here and now.
fn runs_here() -> u32 {
    let flaky = Flaky::dead();
    blocking_leaf(&flaky).unwrap_err();
    flaky.runs()
}

#[also_as_block]
#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn it_holds_across_awaits_and_threads_and_into_sync_functions() {
    #[retry(base = "0s", nested = "outer")]
    async fn outer(flaky: &Flaky) -> io::Result<u32> {
        tokio::time::sleep(ms(1)).await;
        leaf(flaky).await.or_else(|_| blocking_leaf(flaky))
    }
    #[retry(base = "0s", nested = "inner")]
    async fn inner(flaky: &Flaky) -> io::Result<u32> {
        let result = blocking_leaf(flaky);
        tokio::time::sleep(ms(1)).await;
        result
    }
    let task = |kind: usize| async move {
        let flaky = Flaky::dead();
        let _ = match kind {
            0 => outer(&flaky).await,
            1 => inner(&flaky).await,
            _ => leaf(&flaky).await,
        };
        assert_eq!(flaky.runs(), [8, 4, 4][kind]);
    };
    futures::future::try_join_all((0..600).map(|n| tokio::spawn(task(n % 3))))
        .await
        .unwrap();

    // Every poll on a thread of its own.
    let flaky = Flaky::dead();
    let (mut moving, runtime) = (Box::pin(outer(&flaky)), tokio::runtime::Handle::current());
    let mut poll = || (runtime.enter(), poll_once(moving.as_mut())).1.is_pending();
    while std::thread::scope(|threads| threads.spawn(&mut poll).join().unwrap()) {}
    assert_eq!(flaky.runs(), 8);
}

#[retry(max = 0, nested = "outer", deadline = "1h")]
async fn hang_or_panic(panics: bool) -> Option<()> {
    assert_eq!(runs_here(), 1);
    yield_now().await;
    assert!(!panics);
    std::future::pending().await
}

#[also_as_block]
#[test]
fn nothing_is_left_behind_by_a_pending_poll_a_cancellation_or_a_panic() {
    #[retry(nested = "outer")]
    fn blocking_panic() -> Option<()> {
        panic!("in the body")
    }
    let mut cancelled = Box::pin(hang_or_panic(false));
    assert!(poll_once(cancelled.as_mut()).is_pending());
    assert_eq!(runs_here(), 4);
    drop(cancelled);
    assert!(
        std::panic::catch_unwind(|| futures::executor::block_on(pin!(hang_or_panic(true))))
            .is_err()
    );
    assert!(std::panic::catch_unwind(blocking_panic).is_err());
    assert_eq!(runs_here(), 4);
}

#[also_as_block]
#[tokio::test]
async fn a_sibling_in_join_or_select_is_not_touched() {
    #[retry(max = 1, base = "0s", nested = "inner")]
    async fn slow(flaky: &Flaky) -> io::Result<u32> {
        for _ in 0..20 {
            yield_now().await;
        }
        flaky.call()
    }
    let [selected, joined, own] = [(); 3].map(|()| Flaky::dead());
    tokio::select! {
        _ = hang_or_panic(false) => unreachable!(),
        _ = leaf(&selected) => {}
    }
    let _ = tokio::join!(slow(&own), leaf(&joined));
    assert_eq!([selected, joined, own].map(|flaky| flaky.runs()), [4, 4, 2]);
}

#[also_as_block]
#[test]
fn it_does_not_reach_into_spawned_tasks_even_under_block_on() {
    #[retry(max = 0, nested = "outer", idempotent = true)]
    fn outer(spawned: &Arc<Flaky>, awaited: &Flaky) -> io::Result<u32> {
        tokio::runtime::Builder::new_current_thread()
            .build()?
            .block_on(async {
                let spawned = spawned.clone();
                let _ = tokio::spawn(async move { leaf(&spawned).await }).await;
                leaf(awaited).await
            })
    }
    let (spawned, awaited) = (Arc::new(Flaky::dead()), Flaky::dead());
    outer(&spawned, &awaited).unwrap_err();
    assert_eq!((spawned.runs(), awaited.runs()), (4, 1));
}

#[also_as_block]
#[both]
async fn an_outer_deadline_bounds_inner_waits() {
    #[retry(max = 9, base = "1s", jitter = "none", deadline = "1h", attempt = attempt, keep(left))]
    async fn inner(left: &mut Vec<u64>) -> Option<()> {
        left.push(attempt.time_left()?.as_secs());
        None
    }
    #[retry(max = 0, policy = retry_runtime::Policy::new().deadline(secs(5)), keep(left))]
    async fn outer(left: &mut Vec<u64>) -> Option<()> {
        inner(left).await
    }
    let (sandbox, mut left) = (Sandbox::enter(), Vec::new());
    outer(&mut left).await;
    assert_eq!(
        (left, reasons(&sandbox)[0], sandbox.elapsed()),
        (vec![5, 4, 2], Reason::Deadline, secs(3))
    );
}
