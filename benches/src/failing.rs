//! Calls that fail: with an error that is returned at once, and with one that is retried without a
//! wait.

use std::error::Error;
use std::hint::black_box;
use std::io::{self, ErrorKind};
use std::time::Duration;

use backon::{BlockingRetryable, ConstantBuilder};
use retry_runtime::on::Transient;
use retry_runtime::retry;
use tracing_subscriber::util::SubscriberInitExt;

use super::{Answer, BACKON, Calls, Subject, repeat};

#[inline(never)]
fn fail(kind: ErrorKind) -> Answer {
    black_box(Err(kind.into()))
}

fn is_transient(error: &io::Error) -> bool {
    error.kind() == ErrorKind::ConnectionReset
}

#[retry(on = Transient)]
#[inline(never)]
fn ours(kind: ErrorKind) -> Answer {
    fail(kind)
}

#[inline(never)]
fn backon(kind: ErrorKind) -> Answer {
    BlockingRetryable::retry(|| fail(kind), BACKON)
        .when(is_transient)
        .call()
}

pub const PERMANENT: [Subject; 3] = [
    ("bare", |_| fail(ErrorKind::NotFound)),
    ("retry-runtime", |_| ours(ErrorKind::NotFound)),
    ("backon", |_| backon(ErrorKind::NotFound)),
];

#[retry(max = 1, base = "0s", on = Transient)]
#[inline(never)]
fn ours_twice(_: u64) -> Answer {
    fail(ErrorKind::ConnectionReset)
}

#[inline(never)]
fn backon_twice(_: u64) -> Answer {
    let once_more = ConstantBuilder::new()
        .with_delay(Duration::ZERO)
        .with_max_times(1);
    BlockingRetryable::retry(|| fail(ErrorKind::ConnectionReset), once_more)
        .when(is_transient)
        .call()
}

pub const RETRIED: [Subject; 3] = [
    ("bare", |_| fail(ErrorKind::ConnectionReset)),
    ("retry-runtime", ours_twice),
    ("backon", backon_twice),
];

/// The default waits are drawn, and not slept.
#[retry(max = 1, on = Transient, sleep = |wait| _ = black_box(wait))]
#[inline(never)]
fn ours_jittered(_: u64) -> Answer {
    fail(ErrorKind::ConnectionReset)
}

#[inline(never)]
fn backon_jittered(_: u64) -> Answer {
    let once_more = BACKON.with_jitter().with_max_times(1);
    BlockingRetryable::retry(|| fail(ErrorKind::ConnectionReset), once_more)
        .sleep(|wait| _ = black_box(wait))
        .when(is_transient)
        .call()
}

pub const JITTERED: [Subject; 3] = [
    ("bare", |_| fail(ErrorKind::ConnectionReset)),
    ("retry-runtime", ours_jittered),
    ("backon", backon_jittered),
];

/// An error type as applications have them.
#[derive(Debug, thiserror::Error)]
enum StoreError {
    #[error("the store has failed")]
    Io(#[from] io::Error),
    #[error("there is no order {0}")]
    NoSuchOrder(u64),
}

#[inline(never)]
fn find(id: u64) -> Result<u64, StoreError> {
    black_box(Err(StoreError::NoSuchOrder(id)))
}

#[retry(on = Transient)]
#[inline(never)]
fn ours_find(id: u64) -> Result<u64, StoreError> {
    find(id)
}

#[inline(never)]
fn backon_find(id: u64) -> Result<u64, StoreError> {
    let is_worth_it =
        |error: &StoreError| matches!(error, StoreError::Io(error) if is_transient(error));
    BlockingRetryable::retry(|| find(id), BACKON)
        .when(is_worth_it)
        .call()
}

pub const OWN_TYPE: [Subject; 3] = [
    ("bare", |id| find(id).or(Ok(id))),
    ("retry-runtime", |id| ours_find(id).or(Ok(id))),
    ("backon", |id| backon_find(id).or(Ok(id))),
];

/// An error with three links, of which the last is a permanent one of io.
#[inline(never)]
fn load(_: u64) -> Result<u64, Box<dyn Error + Send + Sync>> {
    let error = StoreError::Io(ErrorKind::NotFound.into());
    black_box(Err(LoadError(error).into()))
}

#[derive(Debug, thiserror::Error)]
#[error("the order could not be loaded")]
struct LoadError(#[source] StoreError);

#[retry(on = Transient)]
#[inline(never)]
fn ours_load(id: u64) -> Result<u64, Box<dyn Error + Send + Sync>> {
    load(id)
}

pub const CHAIN: [Subject; 2] = [
    ("bare", |id| load(id).or(Ok(id))),
    ("retry-runtime", |id| ours_load(id).or(Ok(id))),
];

/// Makes the calls under the usual subscriber, at its default level, which writes to nowhere.
fn logged(subject: fn(u64) -> Answer, calls: u64) {
    let _subscribed = tracing_subscriber::fmt()
        .with_writer(io::sink)
        .set_default();
    repeat(subject, calls);
}

#[inline(never)]
fn backon_twice_logged(_: u64) -> Answer {
    let once_more = ConstantBuilder::new()
        .with_delay(Duration::ZERO)
        .with_max_times(1);
    BlockingRetryable::retry(|| fail(ErrorKind::ConnectionReset), once_more)
        .when(is_transient)
        .notify(|error, wait| tracing::info!(%error, ?wait, "retrying"))
        .call()
        .inspect_err(|error| tracing::warn!(%error, "gave up"))
}

pub const LOGGED: [Calls; 5] = [
    ("bare", |calls| logged(|_| fail(ErrorKind::NotFound), calls)),
    ("a permanent io error", |calls| {
        logged(|_| ours(ErrorKind::NotFound), calls)
    }),
    ("one of its own type", |calls| {
        logged(|id| ours_find(id).or(Ok(id)), calls)
    }),
    ("two failed attempts", |calls| logged(ours_twice, calls)),
    ("those by backon", |calls| {
        logged(backon_twice_logged, calls)
    }),
];
