//! The same operation behind each library, with three exponential retries from 100 ms.
//!
//! Each peer has its cheapest spelling: constant settings and no jitter. Ours has the default full
//! jitter. Nothing here is inlined into the loop that measures it.

pub mod failing;
pub mod guarded;
pub mod in_a_task;
pub mod middleware;
pub mod permits;
pub mod scale;
pub mod streams;
pub mod writes;

use std::hint::black_box;
use std::io;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder, Retryable};
use retry_runtime::{Breaker, BreakerConfig, CircuitOpen, retry, retrying};
use tower::{Service, ServiceExt};

pub type Answer = io::Result<u64>;
pub type Subject = (&'static str, fn(u64) -> Answer);
/// A subject that has something to set up, and so makes the given number of calls itself.
pub type Calls = (&'static str, fn(u64));

#[inline(never)]
fn work(input: u64) -> Answer {
    black_box(Ok(input))
}

async fn work_async(input: u64) -> Answer {
    work(input)
}

const BACKON: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(100));

#[inline(never)]
fn bare(input: u64) -> Answer {
    work(input)
}

#[retry]
#[inline(never)]
fn ours(input: u64) -> Answer {
    work(input)
}

#[inline(never)]
fn ours_block(input: u64) -> Answer {
    retrying!(|| work(input))
}

/// The loop that one would write without a library.
#[inline(never)]
fn by_hand(input: u64) -> Answer {
    let mut retries = 0;
    loop {
        match work(input) {
            Err(_) if retries < 3 => {}
            answer => return answer,
        }
        std::thread::sleep(Duration::from_millis(100 << retries));
        retries += 1;
    }
}

#[inline(never)]
fn backon(input: u64) -> Answer {
    BlockingRetryable::retry(|| work(input), BACKON).call()
}

#[inline(never)]
fn retry_crate(input: u64) -> Answer {
    let delays = ::retry::delay::Exponential::from_millis(100).take(3);
    ::retry::retry(delays, || work(input)).map_err(|failure| failure.error)
}

pub const SYNC: [Subject; 6] = [
    ("bare", bare),
    ("retry-runtime", ours),
    ("retrying!", ours_block),
    ("by hand", by_hand),
    ("backon", backon),
    ("retry", retry_crate),
];

async fn bare_async(input: u64) -> Answer {
    work_async(input).await
}

#[retry]
async fn ours_async(input: u64) -> Answer {
    work_async(input).await
}

fn ours_async_block(input: u64) -> impl Future<Output = Answer> {
    retrying!(async move || work_async(input).await)
}

/// The block is what a `?` in the body would leave.
async fn by_hand_async(input: u64) -> Answer {
    let mut retries = 0;
    loop {
        match async { work_async(input).await }.await {
            Err(_) if retries < 3 => {}
            answer => return answer,
        }
        tokio::time::sleep(Duration::from_millis(100 << retries)).await;
        retries += 1;
    }
}

async fn backon_async(input: u64) -> Answer {
    Retryable::retry(|| work_async(input), BACKON).await
}

async fn tokio_retry_async(input: u64) -> Answer {
    let delays = tokio_retry::strategy::ExponentialBackoff::from_millis(2)
        .factor(50)
        .take(3);
    tokio_retry::Retry::start(delays, || work_async(input)).await
}

/// Polls once, as an executor does: through a pointer, so that the future really is built in memory
/// and dropped.
#[inline(never)]
fn finish(future: impl Future<Output = Answer>) -> Answer {
    match black_box(pin!(future)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(answer) => answer,
        Poll::Pending => unreachable!("the first attempt succeeds"),
    }
}

pub const ASYNC: [Subject; 6] = [
    ("bare", |input| finish(bare_async(input))),
    ("retry-runtime", |input| finish(ours_async(input))),
    ("retrying!", |input| finish(ours_async_block(input))),
    ("by hand", |input| finish(by_hand_async(input))),
    ("backon", |input| finish(backon_async(input))),
    ("tokio-retry", |input| finish(tokio_retry_async(input))),
];

/// In the order of [`ASYNC`].
pub fn future_sizes() -> [usize; 6] {
    [
        size_of_val(&bare_async(0)),
        size_of_val(&ours_async(0)),
        size_of_val(&ours_async_block(0)),
        size_of_val(&by_hand_async(0)),
        size_of_val(&backon_async(0)),
        size_of_val(&tokio_retry_async(0)),
    ]
}

async fn through(service: &mut impl Service<u64, Response = u64>, input: u64) -> Answer {
    let failed = |_| io::Error::from(io::ErrorKind::Other);
    service
        .ready()
        .await
        .map_err(failed)?
        .call(input)
        .await
        .map_err(failed)
}

#[retry(breaker = "open", open_error = |_: CircuitOpen| io::ErrorKind::Other.into())]
fn rejected(input: u64) -> Answer {
    work(input)
}

#[retry(breaker = "rate")]
fn rate_window(input: u64) -> Answer {
    work(input)
}

#[retry(breaker = "keyed", key = input % 1_000)]
fn keyed(input: u64) -> Answer {
    work(input)
}

#[retry(deadline = "10s")]
fn deadline(input: u64) -> Answer {
    work(input)
}

/// The paths that have no peer.
pub fn others() -> [Subject; 4] {
    Breaker::named("open").force_open();
    Breaker::named("rate").configure(BreakerConfig::new().failure_rate(0.5));
    [
        ("rejection", rejected),
        ("rate window", rate_window),
        ("1,000 keys", keyed),
        ("deadline", deadline),
    ]
}

pub fn repeat(subject: fn(u64) -> Answer, calls: u64) {
    permits::set_up();
    for input in 0..calls {
        let _ = black_box(subject(black_box(input)));
    }
}
