//! The options that services write, inside a tokio task whose attempt yields once.

use std::future::poll_fn;
use std::hint::black_box;
use std::io;
use std::task::Poll;
use std::time::Duration;

use backon::Retryable;
use layered::{Execute, Service as _, Stack};
use retry_runtime::on::Transient;
use retry_runtime::retry;
use seatbelt::{RecoveryInfo, ResilienceContext};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tower::retry::budget::Budget as _;
use tower::{Layer, ServiceExt, service_fn};
use tower_resilience::circuitbreaker::CircuitBreakerLayer;
use tower_resilience::retry::{RetryBudgetBuilder, RetryLayer};
use tower_resilience::timelimiter::TimeLimiterLayer;

use super::guarded::{FAILSAFE, TOWER, unwrap_failsafe};
use super::{Answer, BACKON, Calls, work};

const TIMEOUT: Duration = Duration::from_secs(2);
const DEADLINE: Duration = Duration::from_secs(10);

async fn attempt(input: u64) -> Answer {
    let mut has_yielded = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
    work(input)
}

/// `$call` is made for each `$input`, after `$set_up`.
macro_rules! in_task {
    (|$input:ident| $call:expr) => {
        in_task!(let () = (); |$input| $call)
    };
    (let $name:pat = $set_up:expr; |$input:ident| $call:expr) => {
        |calls| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
            let task = runtime.spawn(async move {
                let $name = $set_up;
                for $input in 0..calls {
                    assert!(black_box($call.await).is_ok());
                }
            });
            runtime.block_on(task).unwrap();
        }
    };
}

/// `$call` is made for each `$input`, in a task of its own.
macro_rules! in_new_tasks {
    (|$input:ident| $call:expr) => {
        in_task!(|$input| async { tokio::spawn($call).await.unwrap() })
    };
}

#[retry(on = Transient, timeout = "2s", deadline = "10s", breaker = "task", budget = "task")]
async fn ours(input: u64) -> Answer {
    attempt(input).await
}

#[retry(on = Transient, timeout = "2s", deadline = "10s", breaker = "task", budget = "task", limiter = "task")]
async fn ours_limited(input: u64) -> Answer {
    attempt(input).await
}

/// backon, tokio's timeout, failsafe, and tower's budget.
async fn peers<const LIMITS: bool>(input: u64) -> Answer {
    static SEMAPHORE: Semaphore = Semaphore::const_new(20);
    TOWER.deposit();
    let timed = async || {
        let _permit = if LIMITS {
            Some(SEMAPHORE.acquire().await)
        } else {
            None
        };
        timeout(TIMEOUT, attempt(input)).await?
    };
    let guarded = || failsafe::futures::CircuitBreaker::call(&*FAILSAFE, timed());
    let retried = Retryable::retry(guarded, BACKON.with_total_delay(Some(DEADLINE)))
        .when(|_| TOWER.withdraw());
    retried.await.map_err(unwrap_failsafe)
}

fn by_tower_resilience()
-> impl tower::Service<u64, Response = u64, Error: Send, Future: Send> + Send {
    let work = service_fn(async |input| attempt(input).await.map_err(|error| error.kind()));
    let timed = TimeLimiterLayer::builder()
        .timeout_duration(TIMEOUT)
        .build()
        .layer(work);
    let breaker = CircuitBreakerLayer::builder()
        .consecutive_failures(5)
        .build()
        .unwrap();
    let budget = RetryBudgetBuilder::new().token_bucket().build().unwrap();
    let retry = RetryLayer::builder()
        .max_attempts(4)
        .exponential_backoff(Duration::from_millis(100))
        .budget(budget);
    retry
        .build()
        .layer(breaker.layer(timed.map_err(|_| io::ErrorKind::Other)))
}

/// It has no budget.
fn by_seatbelt() -> impl layered::Service<u64, Out = Answer> {
    let context = ResilienceContext::new(tick::Clock::new_tokio());
    let recovery = |answer: &Answer| {
        if answer.is_ok() {
            RecoveryInfo::never()
        } else {
            RecoveryInfo::retry()
        }
    };
    let retry = seatbelt::retry::Retry::layer("retry", &context)
        .clone_input()
        .recovery_with(move |answer, _| recovery(answer));
    let breaker = seatbelt::breaker::Breaker::layer("breaker", &context)
        .recovery_with(move |answer, _| recovery(answer))
        .rejected_input_error(|_, _| io::ErrorKind::Other.into());
    let timeout = seatbelt::timeout::Timeout::layer("timeout", &context)
        .timeout_error(|_| io::ErrorKind::TimedOut.into())
        .timeout(TIMEOUT);
    (retry, breaker, timeout, Execute::new(attempt)).into_service()
}

const BARE: Calls = ("bare", in_task!(|input| attempt(input)));

pub const SERVICE: [Calls; 6] = [
    BARE,
    ("retry-runtime", in_task!(|input| ours(input))),
    (
        "with statistics",
        in_task!(let () = retry_runtime::stats::enable(); |input| ours(input)),
    ),
    ("the peers", in_task!(|input| peers::<false>(input))),
    (
        "tower-resilience",
        in_task!(let mut service = by_tower_resilience(); |input| (&mut service).oneshot(input)),
    ),
    (
        "seatbelt",
        in_task!(let service = by_seatbelt(); |input| service.execute(input)),
    ),
];

pub const LIMITED: [Calls; 3] = [
    BARE,
    ("retry-runtime", in_task!(|input| ours_limited(input))),
    ("the peers", in_task!(|input| peers::<true>(input))),
];

pub const NEW_TASKS: [Calls; 3] = [
    ("bare", in_new_tasks!(|input| attempt(input))),
    ("retry-runtime", in_new_tasks!(|input| ours(input))),
    ("the peers", in_new_tasks!(|input| peers::<false>(input))),
];

/// Of the bare call, of ours and of the peers'.
pub fn future_sizes() -> [usize; 3] {
    [
        size_of_val(&attempt(0)),
        size_of_val(&ours(0)),
        size_of_val(&peers::<false>(0)),
    ]
}

/// The CPU time of one call in nanoseconds, for the bare one, ours and the peers', while 64 tasks
/// keep this many threads busy.
pub fn nanos_on(threads: usize) -> [f64; 3] {
    const TASKS: u64 = 64;
    const CALLS: u64 = 5_000;
    fn measure<F>(threads: usize, call: impl Fn(u64) -> F + Copy + Send + 'static) -> f64
    where
        F: Future<Output = Answer> + Send,
    {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .enable_time()
            .build()
            .unwrap();
        let task = move || async move {
            for input in 0..CALLS {
                assert!(black_box(call(input).await).is_ok());
            }
        };
        let start = cpu_time::ProcessTime::now();
        for task in Vec::from_iter((0..TASKS).map(|_| runtime.spawn(task()))) {
            runtime.block_on(task).unwrap();
        }
        start.elapsed().as_secs_f64() * 1e9 / (TASKS * CALLS) as f64
    }
    [
        measure(threads, attempt),
        measure(threads, ours),
        measure(threads, peers::<false>),
    ]
}
