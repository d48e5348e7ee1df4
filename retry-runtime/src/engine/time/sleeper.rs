//! What a task and a thread sleep on.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Poll, Wake};

use crate::engine::sync::lock;

/// A timer is boxed, so that it adds nothing to the future of a call that never waits.
pub(crate) type Timer = Pin<Box<dyn Future<Output = ()> + Send + Sync>>;

/// Why time has to pass. The host's timers do not care, and a simulation skips ahead by it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Only time can end the wait, as for a backoff, a rate or a pause.
    Delay,
    /// It bounds a wait for other attempts to end.
    Queue,
    /// It bounds an attempt, which may be doing real work meanwhile.
    Timeout,
}

/// Blocks a thread until it is woken. Parking would take the wake-ups that the thread's owner is
/// waiting for.
#[derive(Default)]
pub(crate) struct Blocker {
    pub(super) is_woken: Mutex<bool>,
    pub(super) changed: Condvar,
}

impl Wake for Blocker {
    fn wake(self: Arc<Self>) {
        *lock(&self.is_woken) = true;
        self.changed.notify_one();
    }
}

#[cfg_attr(
    feature = "js",
    allow(dead_code, reason = "JavaScript has a pause of its own")
)]
pub(crate) fn yield_once() -> impl Future<Output = ()> {
    let mut has_yielded = false;
    poll_fn(move |cx| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}
