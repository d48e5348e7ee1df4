//! Functions that return a future, what their futures may hold, and which executors run them.

use std::cell::Cell;
use std::error::Error;
use std::io;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use futures::executor::block_on;
use futures::future::BoxFuture;
use retry_runtime::{Breaker, BreakerConfig, BreakerState};
use support::*;
use tokio::task::yield_now;

#[tokio::test]
async fn statements_before_a_final_async_block_run_once() {
    type Answer = Pin<Box<dyn Future<Output = io::Result<u32>> + Send>>;
    struct Service {
        flaky: Arc<Flaky>,
        preludes: u32,
        retries: u32,
    }

    impl Service {
        #[retry(max = self.retries)]
        fn opaque(&mut self) -> impl Future<Output = io::Result<u32>> + use<> {
            self.preludes += 1;
            let flaky = self.flaky.clone();
            async move { flaky.call() }
        }
        #[retry]
        fn boxed(&mut self) -> Pin<Box<dyn Future<Output = io::Result<u32>> + Send + '_>> {
            self.preludes += 1;
            Box::pin(async move { Ok(self.flaky.call()? + self.preludes - 1) })
        }
        #[retry]
        fn by_method(&mut self) -> BoxFuture<'_, io::Result<u32>> {
            if self.retries > 0 {
                self.preludes += 1;
            }
            async move { self.flaky.call() }.boxed()
        }
        #[retry(clone(flaky), idempotent = true)]
        fn aliased(&mut self) -> Answer {
            self.preludes += 1;
            let flaky = self.flaky.clone();
            Box::pin(async move { tokio::spawn(async move { flaky.call() }).await? })
        }
    }
    let _sandbox = Sandbox::enter();
    for shape in 0..4 {
        let mut service = Service {
            flaky: Arc::new(Flaky::failing(2)),
            preludes: 0,
            retries: 2,
        };
        let result = match shape {
            0 => service.opaque().await,
            1 => service.boxed().await,
            2 => service.by_method().await,
            _ => service.aliased().await,
        };
        assert_eq!((result.unwrap(), service.preludes), (3, 1), "shape {shape}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_future_stays_send_when_its_error_is_not() {
    #[retry(timeout = "1s", breaker = "send", until = |run| *run > 2, on_retry = |_, _| {}, fallback = |_| Ok(0))]
    async fn everything(flaky: Arc<Flaky>) -> Result<u32, Box<dyn Error>> {
        yield_now().await;
        Ok(flaky.call()?)
    }
    #[retry]
    async fn plain(flaky: Arc<Flaky>) -> Result<Rc<u32>, Box<dyn Error>> {
        yield_now().await;
        Ok(Rc::new(flaky.call()?))
    }
    let flaky = || Arc::new(Flaky::failing(1));
    let (first, second) = (flaky(), flaky());
    assert_eq!(
        tokio::spawn(async { everything(first).await.ok() })
            .await
            .unwrap(),
        Some(3)
    );
    assert_eq!(
        tokio::spawn(async { plain(second).await.ok().map(|run| *run) })
            .await
            .unwrap(),
        Some(2)
    );
}

#[tokio::test(start_paused = true)]
async fn a_future_stays_send_when_its_arguments_are_not_sync() {
    struct Connection(Cell<u32>);

    impl Connection {
        #[retry(clone(copied), keep(kept))]
        async fn query(
            &mut self,
            other: &mut Cell<u32>,
            copied: Cell<u32>,
            mut kept: Cell<u32>,
        ) -> Option<u32> {
            yield_now().await;
            self.0
                .set(self.0.get() + other.get() + copied.get() + kept.get());
            Some(self.0.get()).filter(|sum| *sum > 3)
        }
    }
    let one = || Cell::new(1);
    assert_eq!(
        assert_send(Connection(Cell::new(0)).query(&mut one(), one(), one())).await,
        Some(6)
    );
}

#[test]
fn a_body_holding_rc_runs_on_an_executor_that_is_not_tokio() {
    #[retry(base = "5ms", jitter = "none")]
    async fn local(flaky: Rc<Flaky>) -> io::Result<u32> {
        let held = flaky.clone();
        futures::future::ready(()).await;
        held.call()
    }
    let start = Instant::now();
    assert_eq!(block_on(local(Rc::new(Flaky::failing(2)))).unwrap(), 3);
    assert!(start.elapsed() >= ms(15));
}

#[test]
fn a_timeout_fires_without_tokio() {
    #[retry(max = 1, base = "1ms", timeout = "1ms")]
    async fn hang() -> io::Result<()> {
        std::future::pending().await
    }
    assert_eq!(
        block_on(hang()).unwrap_err().kind(),
        io::ErrorKind::TimedOut
    );
}

#[test]
fn a_sync_function_really_sleeps() {
    #[retry(base = "5ms", jitter = "none")]
    fn call(flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    let start = Instant::now();
    assert_eq!(call(&Flaky::failing(2)).unwrap(), 3);
    assert!(start.elapsed() >= ms(15));
}

#[retry(max = 9, base = "1s", jitter = "none", deadline = "5s")]
async fn with_deadline(flaky: &Flaky) -> io::Result<u32> {
    flaky.call()
}

#[tokio::test(start_paused = true)]
async fn waits_and_the_deadline_follow_a_paused_clock_from_the_first_poll() {
    let flaky = Flaky::dead();
    let call = with_deadline(&flaky);
    tokio::time::advance(secs(60)).await;
    let start = tokio::time::Instant::now();
    call.await.unwrap_err();
    assert_eq!((flaky.runs(), start.elapsed()), (3, secs(3)));
}

#[tokio::test(start_paused = true)]
async fn a_sync_deadline_holds_under_a_paused_clock() {
    #[retry(
        max = 99,
        base = "2ms",
        backoff = "constant",
        jitter = "none",
        deadline = "5ms"
    )]
    fn call(flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    assert_eq!(call(&Flaky::dead()).unwrap_err().to_string(), "3");
}

#[tokio::test]
async fn a_returned_future_takes_its_permit_and_starts_its_deadline_at_the_first_poll() {
    #[allow(clippy::manual_async_fn, reason = "this form is what is tested")]
    #[retry(breaker = "db", deadline = "5s", attempt = attempt)]
    fn lazy() -> impl Future<Output = Option<Option<std::time::Duration>>> {
        async move { Some(attempt.time_left()) }
    }
    #[retry(max = 0, breaker = "db")]
    fn fail() -> Option<()> {
        None
    }
    let sandbox = Sandbox::enter();
    Breaker::named("db").configure(BreakerConfig::new().failures(1));
    fail();
    let (created_while_open, never_polled) = (lazy(), lazy());
    sandbox.advance(secs(30));
    let _created_while_half_open = lazy();
    assert_eq!(created_while_open.await, Some(Some(secs(5))));
    assert_eq!(Breaker::named("db").state(), BreakerState::Closed);
    drop(never_polled);
}

#[tokio::test(start_paused = true)]
async fn dropping_the_future_during_a_wait_ends_the_call_and_other_tasks_run_meanwhile() {
    let flaky = Flaky::dead();
    let other = tokio::spawn(tokio::time::sleep(ms(500)));
    tokio::select! {
        _ = with_deadline(&flaky) => panic!("the wait should outlast the other task"),
        _ = other => {}
    }
    tokio::time::sleep(secs(60)).await;
    assert_eq!(flaky.runs(), 1);
}

#[test]
fn a_zero_wait_still_yields() {
    #[retry(base = "0s")]
    async fn call(flaky: &Flaky) -> io::Result<u32> {
        flaky.call()
    }
    let flaky = Flaky::failing(1);
    let mut future = pin!(call(&flaky));
    assert!(poll_once(future.as_mut()).is_pending());
    assert!(poll_once(future).is_ready());
}

#[tokio::test(start_paused = true)]
async fn concurrent_calls_do_not_share_a_counter() {
    let services = [Flaky::dead(), Flaky::dead(), Flaky::dead()];
    futures::future::join_all(services.iter().map(with_deadline)).await;
    assert_eq!(services.map(|flaky| flaky.runs()), [3; 3]);
}

#[test]
#[should_panic(expected = "timers are disabled")]
fn a_tokio_runtime_without_its_time_driver_panics_at_the_first_wait() {
    let _ = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap()
        .block_on(with_deadline(&Flaky::dead()));
}
