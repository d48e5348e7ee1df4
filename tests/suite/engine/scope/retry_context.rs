//! `RetryContext`, and work that a thread takes up in the middle of an attempt.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use retry_runtime::events::Reason::{Committed, Exhausted, InDoubt};
use retry_runtime::{LimiterConfig, RetryContext};
use support::*;
use tokio::time::sleep;

#[retry(base = "0s")]
fn read(service: &Flaky) -> io::Result<u32> {
    service.call()
}

#[retry(base = "0s", attempt = attempt)]
fn pay(charges: &Flaky) -> io::Result<u32> {
    _ = attempt.committing();
    charges.call()
}

fn on_a_thread<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    let context = RetryContext::current();
    std::thread::scope(|threads| threads.spawn(move || context.run(work)).join().unwrap())
}

#[test]
fn commits_give_ups_and_nested_cross_to_a_thread_and_back() {
    let (sandbox, [charges, dead, silenced]) = (Sandbox::enter(), [0, 99, 99].map(Flaky::failing));
    retrying!(|| on_a_thread(|| pay(&charges)).and(Flaky::dead().call())).unwrap_err();
    assert_eq!(
        (charges.runs(), reasons(&sandbox).pop()),
        (1, Some(Committed))
    );
    retrying!(|| on_a_thread(|| on_a_thread(|| read(&dead)))).unwrap_err();
    retrying!(nested = "outer", || on_a_thread(|| read(&silenced))).unwrap_err();
    assert_eq!((dead.runs(), silenced.runs()), (7, 4));
}

#[tokio::test(start_paused = true)]
async fn an_attempt_is_not_repeated_while_its_task_is_unfinished() {
    #[retry]
    async fn checkout(waits: bool) -> io::Result<()> {
        let task = tokio::spawn(RetryContext::current().scope(sleep(secs(1))));
        if waits {
            task.await?;
        }
        Err(ErrorKind::ConnectionReset.into())
    }
    let sandbox = Sandbox::with_executor_clock();
    assert!(checkout(true).await.is_err() && checkout(false).await.is_err());
    assert_eq!(reasons(&sandbox), [Exhausted, InDoubt]);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_goes_along_unless_the_work_is_detached() {
    async fn seconds_left(context: RetryContext) -> Option<u64> {
        let left = retrying!(async |attempt| Some(attempt.time_left()));
        assert_send(context)
            .scope(left)
            .await?
            .map(|left| left.as_secs())
    }
    let seen = retrying!(deadline = "10s", async || {
        let context = RetryContext::current();
        let contexts = [
            context.with_deadline(secs(3)),
            context.with_deadline(secs(99)),
            context,
        ];
        let tasks = futures::future::try_join_all(contexts.map(seconds_left).map(tokio::spawn))
            .await
            .ok()?;
        Some((tasks, seconds_left(RetryContext::detached()).await))
    });
    assert_eq!(seen.await, Some((vec![Some(3), Some(10), Some(10)], None)));
}

#[tokio::test(start_paused = true)]
async fn a_task_borrows_the_permit_of_its_attempt_through_any_number_of_tasks() {
    #[retry(max = 0, limiter = "api", deadline = "1s")]
    async fn inner() -> io::Result<()> {
        sleep(ms(100)).await;
        Ok(())
    }
    #[retry(max = 0, limiter = "api")]
    async fn outer() -> io::Result<()> {
        let hand_on = async { tokio::spawn(RetryContext::current().scope(inner())).await? };
        let tasks = [
            tokio::spawn(RetryContext::current().scope(inner())),
            tokio::spawn(RetryContext::current().scope(hand_on)),
        ];
        for task in tasks {
            task.await??;
        }
        Ok(())
    }
    let sandbox = Sandbox::with_executor_clock();
    api_limiter(LimiterConfig::new().concurrency(1));
    outer().await.unwrap();
    assert_eq!(sandbox.elapsed(), ms(200), "one at a time");
}

#[test]
fn so_does_a_thread() {
    let _sandbox = Sandbox::enter();
    api_limiter(LimiterConfig::new().concurrency(1).queue_timeout(secs(0)));
    let inner = || retrying!(max = 0, limiter = "api", || Some(()));
    let outer = retrying!(max = 0, limiter = "api", || {
        let context = RetryContext::current();
        std::thread::spawn(move || context.run(inner)).join().ok()?
    });
    assert_eq!(outer, Some(()));
}

#[tokio::test(start_paused = true)]
async fn a_context_that_outlasts_its_attempt_has_no_permit_to_lend() {
    let _sandbox = Sandbox::with_executor_clock();
    api_limiter(LimiterConfig::new().concurrency(1).queue_timeout(secs(0)));
    let inner = || retrying!(max = 0, limiter = "api", || Some(()));
    for ending in ["success", "failure", "drop"] {
        let kept = std::cell::RefCell::new(None);
        let call = retrying!(max = 0, limiter = "api", async || {
            kept.replace(Some(RetryContext::current()));
            sleep(secs(if ending == "drop" { 9 } else { 1 })).await;
            (ending == "success").then_some(())
        });
        let _ = tokio::time::timeout(secs(2), call).await;
        let mut other = Box::pin(retrying!(limiter = "api", async || std::future::pending::<
            Option<()>,
        >()
        .await));
        assert!(poll_once(other.as_mut()).is_pending());
        assert_eq!(kept.take().unwrap().run(inner), None, "{ending}");
    }
}

/// A pool's thread that waits inside an attempt runs the jobs of others on top of it.
#[test]
fn a_stolen_job_can_only_stop_a_retry_and_a_detached_one_stops_none() {
    let _sandbox = Sandbox::enter();
    let runs = |steal: fn(&dyn Fn())| {
        let [own, stolen, charges] = [99, 99, 0].map(Flaky::failing).map(Arc::new);
        let _ = retrying!(nested = "outer", |attempt| {
            if attempt.number() == 1 {
                steal(&|| drop((read(&stolen), pay(&charges))));
            }
            own.call()
        });
        (own.runs(), stolen.runs())
    };
    assert_eq!(runs(|job| job()), (1, 1));
    assert_eq!(runs(|job| RetryContext::detached().run(job)), (4, 4));
}

#[tokio::test]
async fn a_long_chain_of_tasks_that_hand_on_their_context_needs_no_stack() {
    fn next_page(left: u32, done: tokio::sync::oneshot::Sender<()>) {
        match left {
            0 => _ = done.send(()),
            _ => {
                _ = tokio::spawn(
                    RetryContext::current().scope(async move { next_page(left - 1, done) }),
                )
            }
        }
    }
    #[retry]
    async fn crawl() -> Option<()> {
        let (done, finished) = tokio::sync::oneshot::channel();
        next_page(100_000, done);
        finished.await.ok()
    }
    assert_eq!(crawl().await, Some(()));
}
