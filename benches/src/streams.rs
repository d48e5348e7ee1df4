//! One item of a stream that is always ready.

use std::hint::black_box;
use std::io;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use futures_util::{Stream, stream};
use retry_runtime::on::Transient;
use retry_runtime::resuming;

use super::{Answer, Calls, work};

fn open(at: u64, end: u64) -> io::Result<impl Stream<Item = Answer>> {
    Ok(stream::iter((at..end).map(work)))
}

#[inline(never)]
fn drain(stream: impl Stream<Item = Answer>) {
    let mut stream = pin!(stream);
    while let Poll::Ready(Some(item)) =
        black_box(stream.as_mut()).poll_next(&mut Context::from_waker(Waker::noop()))
    {
        black_box(item).unwrap();
    }
}

pub const STREAMS: [Calls; 4] = [
    ("bare", |items| drain(open(0, items).unwrap())),
    ("resuming!", |items| {
        drain(resuming!(
            from = 0,
            next = |at, item| *at = item + 1,
            async |at| open(at, items)
        ))
    }),
    ("timeout, guards", |items| {
        drain(resuming!(
            on = Transient,
            timeout = "30s",
            breaker = "stream",
            budget = "stream",
            from = 0,
            next = |at, item| *at = item + 1,
            async |at| open(at, items)
        ));
    }),
    ("limiter, deadline", |items| {
        drain(resuming!(
            limiter = "stream",
            deadline = "1h",
            from = 0,
            next = |at, item| *at = item + 1,
            async |at| { open(at, items) }
        ));
    }),
];
