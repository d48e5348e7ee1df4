//! Calls that fail: with an error that is returned at once, and with one that is retried without a wait.

use std::hint::black_box;
use std::io::{self, ErrorKind};
use std::time::Duration;

use backon::{BlockingRetryable, ConstantBuilder};
use retry_runtime::on::Transient;
use retry_runtime::retry;

use super::{Answer, BACKON, Subject};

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
    BlockingRetryable::retry(|| fail(kind), BACKON).when(is_transient).call()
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
    let once_more = ConstantBuilder::new().with_delay(Duration::ZERO).with_max_times(1);
    BlockingRetryable::retry(|| fail(ErrorKind::ConnectionReset), once_more).when(is_transient).call()
}

pub const RETRIED: [Subject; 3] =
    [("bare", |_| fail(ErrorKind::ConnectionReset)), ("retry-runtime", ours_twice), ("backon", backon_twice)];
