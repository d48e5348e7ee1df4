//! The one place that sleeps.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Poll, Wake};
use std::time::Duration;

use super::clock::Moment;
use super::host;
use crate::sync::lock;

/// Boxed, so that a timer adds nothing to the future of a call that never waits.
pub(crate) type Timer = Pin<Box<dyn Future<Output = ()> + Send + Sync>>;

#[cfg(feature = "testing")]
const SANDBOX_PATIENCE: Duration = Duration::from_secs(1);

/// Whether a sandbox skips this thread's waits.
pub(crate) fn is_skipped() -> bool {
    #[cfg(feature = "testing")]
    return super::sandbox::skipping_clock().is_some();
    #[cfg(not(feature = "testing"))]
    false
}

/// Lets time pass. It yields even for no time at all, and a sandbox skips ahead to its end.
pub(crate) fn sleep(duration: Duration) -> Timer {
    if duration.is_zero() {
        return host::pause();
    }
    #[cfg(feature = "testing")]
    if let Some(clock) = super::sandbox::skipping_clock() {
        return clock.timer(duration, None);
    }
    host::timer(duration)
}

/// Goes off at this time. A sandbox does not skip ahead to it, since the attempt may be doing real work.
pub(crate) fn alarm(end: Moment) -> Timer {
    #[cfg(feature = "testing")]
    if let Some(sandbox) = super::sandbox::current() {
        let duration = end.since(sandbox.now());
        let real = host::timer(duration);
        return if let Some(clock) = super::sandbox::skipping_clock() {
            clock.timer(duration, Some(real))
        } else {
            real
        };
    }
    host::timer_until(end)
}

/// Bounds a wait for other attempts to end. A sandbox gives them a moment of real time, and then skips ahead.
pub(crate) fn patience(duration: Duration) -> Timer {
    #[cfg(feature = "testing")]
    if let Some(clock) = super::sandbox::skipping_clock() {
        return clock.timer(duration, Some(host::timer(duration.min(SANDBOX_PATIENCE))));
    }
    host::timer(duration)
}

/// Blocks a thread until it is woken. Parking it would take the wake-ups that its owner is waiting for.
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

impl Blocker {
    /// Like [`sleep`]. Says whether the whole time has passed.
    pub(crate) fn sleep(&self, duration: Duration) -> bool {
        #[cfg(feature = "testing")]
        if let Some(clock) = super::sandbox::skipping_clock() {
            clock.advance(duration);
            return true;
        }
        host::block(self, duration)
    }

    /// Like [`patience`]. `Duration::MAX` never passes.
    pub(crate) fn patience(&self, duration: Duration) -> bool {
        #[cfg(feature = "testing")]
        if let Some(clock) = super::sandbox::skipping_clock().filter(|_| duration < Duration::MAX) {
            let end = clock.now().plus(duration);
            return host::block(self, duration.min(SANDBOX_PATIENCE)) && self.sleep(end.since(clock.now()));
        }
        host::block(self, duration)
    }
}

#[cfg_attr(feature = "js", allow(dead_code, reason = "JavaScript has a pause of its own"))]
pub(super) fn yield_once() -> impl Future<Output = ()> {
    let mut yielded = false;
    poll_fn(move |cx| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}
