//! A call that succeeds through a healthy breaker and a budget.

use std::cell::RefCell;
use std::future::{Ready, poll_fn, ready};
use std::io;
use std::pin::pin;
use std::sync::LazyLock;
use std::task::Poll;
use std::time::Duration;

use backon::{BlockingRetryable, Retryable};
use failsafe::CircuitBreaker;
use failsafe::backoff::EqualJittered;
use failsafe::failure_policy::ConsecutiveFailures;
use retry_runtime::retry;
use tower::Layer;
use tower::retry::budget::{Budget as _, TpsBudget};
use tower::util::{ServiceFn, service_fn};
use tower_resilience::circuitbreaker::{
    self, CircuitBreakerError, CircuitBreakerLayer, DefaultClassifier,
};
use tower_resilience::retry::{Retry, RetryBudgetBuilder, RetryLayer};

use super::{Answer, BACKON, Subject, bare, bare_async, finish, through, work, work_async};

#[retry(breaker = "healthy", budget = "healthy")]
#[inline(never)]
fn ours_guarded(input: u64) -> Answer {
    work(input)
}

pub(crate) type Failsafe = failsafe::StateMachine<ConsecutiveFailures<EqualJittered>, ()>;

/// Like ours, it opens on failures in a row, which is cheaper than failsafe's default of that and a
/// rate.
pub(crate) static FAILSAFE: LazyLock<Failsafe> = LazyLock::new(|| {
    failsafe::Config::new()
        .failure_policy(ConsecutiveFailures::default())
        .build()
});
pub(crate) static TOWER: LazyLock<TpsBudget> = LazyLock::new(TpsBudget::default);

#[inline(never)]
fn peers_guarded(input: u64) -> Answer {
    TOWER.deposit();
    let guarded = || FAILSAFE.call(|| work(input));
    BlockingRetryable::retry(guarded, BACKON)
        .when(|_| TOWER.withdraw())
        .call()
        .map_err(unwrap_failsafe)
}

pub(crate) fn unwrap_failsafe(error: failsafe::Error<io::Error>) -> io::Error {
    match error {
        failsafe::Error::Inner(error) => error,
        failsafe::Error::Rejected => io::ErrorKind::Other.into(),
    }
}

pub const GUARDED: [Subject; 3] = [
    ("bare", bare),
    ("retry-runtime", ours_guarded),
    ("backon+failsafe+tower", peers_guarded),
];

#[retry(breaker = "healthy", budget = "healthy")]
async fn ours_async(input: u64) -> Answer {
    work_async(input).await
}

async fn peers_async(input: u64) -> Answer {
    TOWER.deposit();
    let guarded = || failsafe::futures::CircuitBreaker::call(&*FAILSAFE, work_async(input));
    Retryable::retry(guarded, BACKON)
        .when(|_| TOWER.withdraw())
        .await
        .map_err(unwrap_failsafe)
}

type Work = ServiceFn<fn(u64) -> Ready<Result<u64, io::ErrorKind>>>;
type Layers = Retry<
    circuitbreaker::CircuitBreaker<Work, DefaultClassifier>,
    u64,
    u64,
    CircuitBreakerError<io::ErrorKind>,
>;

static LAYERS: LazyLock<Layers> = LazyLock::new(|| {
    let work: Work = service_fn(|input| ready(work(input).map_err(|error| error.kind())));
    let breaker = CircuitBreakerLayer::builder()
        .consecutive_failures(5)
        .build()
        .unwrap();
    let budget = RetryBudgetBuilder::new().token_bucket().build().unwrap();
    let retry = RetryLayer::builder()
        .max_attempts(4)
        .exponential_backoff(Duration::from_millis(100))
        .budget(budget);
    retry.build().layer(breaker.layer(work))
});

thread_local! {
    static OWN_LAYERS: RefCell<Layers> = LAYERS.clone().into();
}

/// Its breaker has an async lock, for which one thread may have to wait.
async fn spinning(future: impl Future<Output = Answer>) -> Answer {
    let mut future = pin!(future);
    poll_fn(|cx| {
        loop {
            if let answer @ Poll::Ready(_) = future.as_mut().poll(cx) {
                return answer;
            }
        }
    })
    .await
}

pub const GUARDED_ASYNC: [Subject; 4] = [
    ("bare", |input| finish(bare_async(input))),
    ("retry-runtime", |input| finish(ours_async(input))),
    ("backon+failsafe+tower", |input| finish(peers_async(input))),
    ("tower-resilience", |input| {
        OWN_LAYERS.with_borrow_mut(|service| finish(spinning(through(service, input))))
    }),
];
