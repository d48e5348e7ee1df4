//! `worker = true`.

use std::io::ErrorKind::{self, ConnectionReset, InvalidData};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{io, iter};

use retry_runtime::events::Reason::{
    Committed, Exhausted, InDoubt, Permanent, Rejected, Shutdown, Success,
};
use retry_runtime::http::HttpError;
use retry_runtime::on::Transient;
use retry_runtime::{Breaker, BreakerConfig, Jitter, LimiterConfig, Policy, overrides};
use support::*;
use tokio::time::{Instant, sleep};

/// Each message says how the reply to its commit is lost, if it is.
struct Queue(std::sync::Mutex<std::vec::IntoIter<Option<ErrorKind>>>);

impl Queue {
    fn of(messages: impl IntoIterator<Item = Option<ErrorKind>>) -> Self {
        Self(Vec::from_iter(messages).into_iter().into())
    }

    fn work(&self) -> io::Result<&'static str> {
        while let Some(reply) = { self.0.lock().unwrap().next() } {
            commit!(reply.map_or(Ok(()), |kind| Err(io::Error::from(kind))))?;
        }
        Ok("drained")
    }
}

const LOST: Option<ErrorKind> = Some(ConnectionReset);

#[also_as_block]
#[both]
async fn commits_never_stop_it_and_its_callers_still_see_them() {
    #[retry(worker = true, on = Transient)]
    async fn consume(queue: &Queue) -> io::Result<&'static str> {
        queue.work()
    }
    let sandbox = Sandbox::enter();
    let one_in_a_hundred = (1..=2_000).map(|number| LOST.filter(|_| number % 100 == 0));
    assert_eq!(
        consume(&Queue::of(one_in_a_hundred)).await.unwrap(),
        "drained"
    );
    for (first, reason) in [(None, Committed), (LOST, InDoubt)] {
        let queue = Queue::of([first, None]);
        retrying!(async || consume(&queue).await.and(Flaky::dead().call()))
            .await
            .unwrap_err();
        assert_eq!(reasons(&sandbox).pop(), Some(reason));
    }
}

#[both]
async fn a_permanent_error_ends_it() {
    let (sandbox, queue) = (Sandbox::enter(), Queue::of([None]));
    let call = retrying!(worker = true, on = Transient, async || queue
        .work()
        .and(Err::<(), _>(InvalidData.into())));
    assert_eq!(
        (call.await.unwrap_err().kind(), reasons(&sandbox)),
        (InvalidData, vec![Permanent])
    );
}

#[also_as_block]
#[both]
async fn on_doubt_lets_it_go_on_or_ends_it() {
    #[retry(worker = true, on = Transient, on_doubt = |error| look_ups.call().map(|_| "found").or(Err(error)))]
    async fn consume(queue: &Queue, look_ups: &Flaky, broker: &Flaky) -> io::Result<&'static str> {
        broker.call()?;
        queue.work()
    }
    let (sandbox, look_ups, queue) = (
        Sandbox::enter(),
        Flaky::failing(0),
        Queue::of([LOST, None, Some(InvalidData)]),
    );
    let caller = retrying!(async || consume(&queue, &look_ups, &Flaky::failing(2))
        .await
        .and(Flaky::dead().call()));
    caller.await.unwrap_err();
    assert_eq!(
        (look_ups.runs(), reasons(&sandbox)),
        (2, vec![Success, Committed])
    );

    let error = consume(&Queue::of([LOST]), &Flaky::dead(), &Flaky::failing(0))
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), reasons(&sandbox).pop()),
        (ConnectionReset, Some(InDoubt))
    );
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_after_on_doubt_gives_its_value_and_makes_no_attempt() {
    #[retry(worker = true, shutdown = stop, on_doubt = async |_| {
        stop.store(true, SeqCst);
        Ok("found")
    })]
    async fn consume(queue: &Queue, stop: &AtomicBool) -> io::Result<&'static str> {
        queue.work()
    }
    let sandbox = Sandbox::enter();
    let ended = assert_send(consume(&Queue::of([LOST]), &AtomicBool::new(false))).await;
    assert_eq!(
        (ended.unwrap(), reasons(&sandbox)),
        ("found", vec![Shutdown])
    );
}

#[tokio::test(start_paused = true)]
async fn it_outlasts_an_outage_of_a_keyed_call_and_of_its_breaker() {
    #[retry(on = Transient, attempt = attempt, breaker = "api")]
    async fn publish(start: Instant) -> anyhow::Result<()> {
        let _key = attempt.idempotency_key();
        anyhow::ensure!(
            !(5..60).contains(&start.elapsed().as_secs()),
            HttpError::new(503)
        );
        Ok(())
    }
    #[retry(worker = true, on = Transient)]
    async fn work(start: Instant) -> anyhow::Result<()> {
        while start.elapsed() < secs(300) {
            publish(start).await?;
            sleep(secs(1)).await;
        }
        Ok(())
    }
    let sandbox = Sandbox::with_executor_clock();
    Breaker::named("api").configure(BreakerConfig::new().failures(4).cooldown(secs(30)));
    work(Instant::now()).await.unwrap();
    assert!(reasons(&sandbox).contains(&Rejected));
}

#[both]
async fn a_converted_refusal_and_a_servers_do_not_retry_do_not_end_it() {
    #[retry(breaker = "api", open_error = |_| anyhow::anyhow!("down"))]
    async fn ask() -> anyhow::Result<()> {
        Ok(())
    }
    let _sandbox = Sandbox::enter();
    Breaker::named("api").force_open();
    let call = retrying!(
        worker = true,
        on = Transient,
        async |attempt| match attempt.number() {
            1 => ask().await.map(|()| 0),
            2 => Err(HttpError::new(503).header("x-should-retry", "false").into()),
            number => Ok(number),
        }
    );
    assert_eq!(call.await.unwrap(), 3);
}

#[tokio::test(start_paused = true)]
async fn nor_does_a_refusal_by_its_own_limiter() {
    #[retry(worker = true, limiter = "api")]
    async fn work() -> io::Result<()> {
        sleep(secs(10)).await;
        Ok(())
    }
    for config in [
        LimiterConfig::new().max_queue(0),
        LimiterConfig::new().queue_timeout(secs(1)),
    ] {
        let (_sandbox, start) = (Sandbox::with_executor_clock(), Instant::now());
        api_limiter(config.concurrency(1));
        tokio::try_join!(work(), work()).unwrap();
        assert!(start.elapsed() >= secs(20));
    }
}

#[tokio::test(start_paused = true)]
async fn it_implies_forever_and_a_reset_after_a_minute_unless_those_are_set() {
    async fn fail_after(seconds: u64, attempt: u32) -> Option<()> {
        sleep(secs(seconds)).await;
        (attempt == 9).then_some(())
    }
    let steady = Policy::new().base(secs(1)).jitter(Jitter::None);
    let sandbox = Sandbox::with_executor_clock();
    retrying!(worker = true, policy = steady, async |attempt| fail_after(
        60,
        attempt.number()
    )
    .await)
    .await
    .unwrap();
    assert!(sandbox.waits().into_iter().eq(iter::repeat_n(secs(1), 8)));
    retrying!(worker = true, async |attempt| fail_after(
        0,
        attempt.number()
    )
    .await)
    .await
    .unwrap();
    retrying!(worker = true, max = 2, async |attempt| fail_after(
        0,
        attempt.number()
    )
    .await)
    .await;
    retrying!(worker = true, policy = steady.max(2), async |attempt| {
        fail_after(0, attempt.number()).await
    })
    .await;
    retrying!(
        worker = true,
        max = 2,
        reset_after = "2m",
        async |attempt| fail_after(60, attempt.number()).await
    )
    .await;
    assert_eq!(
        reasons(&sandbox),
        [Success, Success, Exhausted, Exhausted, Exhausted]
    );
}

#[both]
async fn no_count_wait_or_override_makes_a_worker_of_another_function() {
    #[retry(name = "checkout", shutdown = stop)]
    async fn overridden(queue: &Queue, stop: &AtomicBool) -> io::Result<u32> {
        queue.work().and(Flaky::dead().call())
    }
    #[retry(worker = false, max = "forever", reset_after = "1m", shutdown = stop)]
    async fn long_lived(queue: &Queue, stop: &AtomicBool) -> io::Result<u32> {
        queue.work().and(Flaky::dead().call())
    }
    let (sandbox, stop) = (Sandbox::enter(), AtomicBool::new(false));
    overrides::set("checkout", "max = forever").unwrap();
    overridden(&Queue::of([None]), &stop).await.unwrap_err();
    long_lived(&Queue::of([None]), &stop).await.unwrap_err();
    assert_eq!(reasons(&sandbox), [Committed; 2]);
}

#[both]
async fn the_calls_inside_one_that_commits_by_hand_keep_their_retries() {
    #[retry]
    async fn receive(broker: &Flaky) -> io::Result<u32> {
        broker.call()
    }
    #[retry(worker = true, attempt = attempt)]
    async fn consume(broker: &Flaky) -> io::Result<u32> {
        receive(broker).await?;
        attempt.committing().done();
        Ok(attempt.number())
    }
    let _sandbox = Sandbox::enter();
    assert_eq!(consume(&Flaky::failing(3)).await.unwrap(), 1);
}
