//! The one place that sleeps.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

/// Boxed, so that a timer adds nothing to the future of a call that never waits.
pub(crate) type Timer = Pin<Box<dyn Future<Output = ()> + Send + Sync>>;

pub(crate) fn block(duration: Duration) {
    #[cfg(feature = "testing")]
    if let Some(sandbox) = super::sandbox::current() {
        return sandbox.move_to(sandbox.now().plus(duration));
    }
    std::thread::sleep(duration);
}

/// Lets time pass. It always yields, even for no time at all, and a sandbox skips ahead to its end.
pub(crate) fn sleep(duration: Duration) -> Timer {
    #[cfg(feature = "testing")]
    if let Some(sandbox) = super::sandbox::current() {
        return Box::pin(sandbox.clone().sleep_until(sandbox.now().plus(duration)));
    }
    executor_timer(duration)
}

/// Goes off once time has passed. A sandbox does not skip ahead to it, since the attempt may be doing real work.
pub(crate) fn alarm(duration: Duration) -> Timer {
    #[cfg(feature = "testing")]
    if let Some(sandbox) = super::sandbox::current() {
        return Box::pin(sandbox.clone().alarm(sandbox.now().plus(duration), executor_timer(duration)));
    }
    executor_timer(duration)
}

fn executor_timer(duration: Duration) -> Timer {
    if duration.is_zero() {
        return Box::pin(yield_once());
    }
    #[cfg(feature = "tokio")]
    if tokio::runtime::Handle::try_current().is_ok() {
        return Box::pin(tokio::time::sleep(duration));
    }
    Box::pin(futures_timer::Delay::new(duration))
}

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
