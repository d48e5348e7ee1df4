//! A caller's deadline takes retries away, and leaves each function its first attempt.

use std::future::pending;
use std::io::{self, ErrorKind};
use std::time::Duration;

use retry_runtime::call::Inbound;
use retry_runtime::{Limiter, LimiterConfig, RetryContext};
use support::*;
use tokio::time::{Instant, sleep};

#[retry(timeout = "2s", attempt = attempt)]
async fn refund(takes: Duration) -> io::Result<Option<Duration>> {
    let time_left = attempt.time_left();
    sleep(takes).await;
    Ok(time_left)
}

#[tokio::test(start_paused = true)]
async fn a_first_attempt_has_its_whole_timeout_at_any_depth() {
    for used in [ms(9_999), secs(11)] {
        let checkout = retrying!(deadline = "10s", async || {
            sleep(used).await;
            retrying!(async || refund(secs(1)).await).await
        });
        assert_eq!(checkout.await.unwrap(), Some(secs(2)));
    }
    let request = Inbound::new(Some(Duration::ZERO), false);
    assert_eq!(
        request.context().scope(refund(secs(1))).await.unwrap(),
        Some(secs(2))
    );
}

#[tokio::test(start_paused = true)]
async fn it_still_stops_retries_and_shortens_their_timeouts() {
    #[retry(timeout = "3s", max = 9, base = "0s")]
    async fn hang() -> Option<()> {
        pending().await
    }
    for (deadline, ends) in [(secs(1), secs(3)), (secs(4), secs(4))] {
        let start = Instant::now();
        retrying!(max = 0, deadline = deadline, async || hang().await).await;
        assert_eq!(start.elapsed(), ends);
    }
}

#[tokio::test(start_paused = true)]
async fn under_a_caller_that_would_cut_it_off_it_ends_with_that_caller_but_not_in_a_task() {
    let cut = retrying!(deadline = "1s", timeout = "5s", async || retrying!(
        async || refund(ms(1)).await
    )
    .await);
    assert_eq!(cut.await.unwrap(), Some(secs(1)));
    let in_task = retrying!(deadline = "1s", timeout = "5s", async || {
        tokio::spawn(RetryContext::current().scope(refund(ms(1)))).await?
    });
    assert_eq!(in_task.await.unwrap(), Some(secs(2)));
}

#[test]
fn a_first_attempt_is_not_told_that_it_has_no_time() {
    #[retry(deadline = "2s", attempt = attempt)]
    fn socket_timeout() -> Option<Duration> {
        attempt.time_left()
    }
    let _sandbox = Sandbox::enter();
    let under = |deadline| {
        RetryContext::current()
            .with_deadline(deadline)
            .run(socket_timeout)
    };
    assert_eq!(
        [under(secs(1)), under(secs(0))],
        [Some(secs(1)), Some(secs(2))]
    );
}

#[tokio::test(start_paused = true)]
async fn it_may_queue_for_as_long_as_its_timeout() {
    #[retry(limiter = "api", timeout = timeout)]
    async fn unlock(timeout: Option<Duration>) -> io::Result<()> {
        Ok(())
    }
    for (pause, timeout, is_served) in [
        (secs(1), Some(secs(2)), true),
        (secs(3), Some(secs(2)), false),
        (secs(1), None, false),
        (secs(0), None, true),
    ] {
        let _sandbox = Sandbox::with_executor_clock();
        api_limiter(LimiterConfig::new());
        Limiter::named("api").pause(pause);
        let result = RetryContext::current()
            .with_deadline(Duration::ZERO)
            .scope(unlock(timeout))
            .await;
        assert_eq!(result.is_ok(), is_served, "{pause:?} {timeout:?}");
    }
}

#[both]
async fn fallback_and_on_doubt_inherit_no_deadline_and_no_limit_on_retries() {
    #[retry]
    async fn look_up(ledger: &Flaky) -> io::Result<u32> {
        ledger.call()
    }
    #[retry(fallback = async |_| look_up(ledger).await, on_doubt = async |_| look_up(ledger).await)]
    async fn pay(ledger: &Flaky, commits: bool) -> io::Result<u32> {
        let lost = || Err(io::Error::from(ErrorKind::ConnectionReset));
        if commits { commit!(lost()) } else { lost() }
    }
    let _sandbox = Sandbox::enter();
    for commits in [false, true] {
        let handler = retrying!(deadline = "1ns", nested = "outer", async || pay(
            &Flaky::failing(3),
            commits
        )
        .await);
        assert_eq!(handler.await.unwrap(), 4);
    }
}

#[both]
async fn callers_see_the_commits_of_a_fallback() {
    #[retry(max = 0, fallback = |_| commit!(queue.call()))]
    async fn send(queue: &Flaky) -> io::Result<u32> {
        Flaky::dead().call()
    }
    let (_sandbox, queue) = (Sandbox::enter(), Flaky::failing(0));
    retrying!(async || send(&queue).await.and_then(|_| Flaky::dead().call()))
        .await
        .unwrap_err();
    assert_eq!(queue.runs(), 1);
}
