//! The one place that sleeps.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use super::host;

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

pub(crate) fn block(duration: Duration) {
    #[cfg(feature = "testing")]
    if let Some(clock) = super::sandbox::skipping_clock() {
        return clock.advance(duration);
    }
    host::block(duration);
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

/// Goes off once time has passed. A sandbox does not skip ahead to it, since the attempt may be doing real work.
pub(crate) fn alarm(duration: Duration) -> Timer {
    #[cfg(feature = "testing")]
    if let Some(clock) = super::sandbox::skipping_clock() {
        return clock.timer(duration, Some(host::timer(duration)));
    }
    host::timer(duration)
}

/// Bounds a wait for other attempts to end. A sandbox gives them a moment of real time, and then skips ahead.
pub(crate) fn patience(duration: Duration) -> Timer {
    #[cfg(feature = "testing")]
    if let Some(clock) = super::sandbox::skipping_clock() {
        return clock.timer(duration, Some(host::timer(duration.min(SANDBOX_PATIENCE))));
    }
    host::timer(duration)
}

/// Blocks until the thread is woken or the time, if any, has passed; and says whether it has. In a sandbox it is like
/// [`sleep`] if `skips`, and else like [`patience`].
#[cfg_attr(not(feature = "testing"), expect(unused_variables))]
pub(crate) fn park(duration: Option<Duration>, skips: bool) -> bool {
    let park_for = |duration| host::park(duration) >= duration;
    let Some(duration) = duration else {
        std::thread::park();
        return false;
    };
    #[cfg(feature = "testing")]
    if let Some(clock) = super::sandbox::skipping_clock() {
        let end = clock.now().plus(duration);
        let has_passed = skips || park_for(duration.min(SANDBOX_PATIENCE));
        has_passed.then(|| clock.advance(end.since(clock.now())));
        return has_passed;
    }
    park_for(duration)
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
