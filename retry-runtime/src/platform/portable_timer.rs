//! The timer for every executor but tokio.

use std::future::poll_fn;
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};
use std::{process, thread};

use super::timer::Timer;

pub(super) fn sleep(duration: Duration) -> Timer {
    // futures-timer starts one thread for good, and a forked child does not inherit it.
    static HAS_THE_THREAD: OnceLock<u32> = OnceLock::new();
    if cfg!(unix) && *HAS_THE_THREAD.get_or_init(process::id) != process::id() {
        return on_its_own_thread(Instant::now() + duration);
    }
    Box::pin(futures_timer::Delay::new(duration))
}

/// The thread ends as soon as the timer is dropped. If it cannot start, the timer is polled until its end.
fn on_its_own_thread(end: Instant) -> Timer {
    let (wakers, receiver) = mpsc::channel::<Waker>();
    let _ = thread::Builder::new().spawn(move || {
        let mut latest = None;
        loop {
            match receiver.recv_timeout(end.saturating_duration_since(Instant::now())) {
                Ok(waker) => latest = Some(waker),
                Err(RecvTimeoutError::Timeout) => return latest.into_iter().for_each(Waker::wake),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    });
    Box::pin(poll_fn(move |cx| {
        if let Err(unsent) = wakers.send(cx.waker().clone()) {
            unsent.0.wake();
        }
        if Instant::now() < end { Poll::Pending } else { Poll::Ready(()) }
    }))
}
