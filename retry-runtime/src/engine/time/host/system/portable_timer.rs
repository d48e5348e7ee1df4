//! The timer for every executor but tokio.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};
use std::{process, thread};

use crate::engine::sync::lock;
use crate::engine::time::sleeper::Timer;

pub(super) fn sleep(duration: Duration) -> Timer {
    // futures-timer starts one thread for good, and a forked child does not inherit it. WASI may
    // have no threads.
    static HAS_THE_THREAD: OnceLock<u32> = OnceLock::new();
    if cfg!(target_family = "wasm")
        || cfg!(unix) && *HAS_THE_THREAD.get_or_init(process::id) != process::id()
    {
        return on_its_own_thread(Instant::now() + duration);
    }
    Box::pin(futures_timer::Delay::new(duration))
}

/// The thread ends as soon as the timer is dropped. If it cannot start, the timer is polled until
/// its end.
fn on_its_own_thread(end: Instant) -> Timer {
    let waker = Arc::new(Mutex::new(None::<Waker>));
    let for_thread = Arc::downgrade(&waker);
    let wake_at_the_end = move || {
        while for_thread.strong_count() > 0 && Instant::now() < end {
            thread::park_timeout(end.saturating_duration_since(Instant::now()));
        }
        let waker = for_thread.upgrade().and_then(|waker| lock(&waker).take());
        waker.into_iter().for_each(Waker::wake);
    };
    let thread = thread::Builder::new()
        .spawn(wake_at_the_end)
        .ok()
        .map(|handle| Unpark(handle.thread().clone()));
    // In this order, the thread wakes to find the waker gone.
    let shared = (waker, thread);
    Box::pin(poll_fn(move |cx| {
        let (waker, thread) = &shared;
        let latest = cx.waker().clone();
        let _earlier = lock(waker).replace(latest);
        if thread.is_none() {
            cx.waker().wake_by_ref();
        }
        if Instant::now() < end {
            Poll::Pending
        } else {
            Poll::Ready(())
        }
    }))
}

struct Unpark(thread::Thread);

impl Drop for Unpark {
    fn drop(&mut self) {
        self.0.unpark();
    }
}
