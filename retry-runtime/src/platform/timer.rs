//! The one place that sleeps.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use super::portable_timer;

/// Boxed, so that a timer adds nothing to the future of a call that never waits.
pub(crate) type Timer = Pin<Box<dyn Future<Output = ()> + Send + Sync>>;

pub(crate) fn block(duration: Duration) {
    #[cfg(feature = "testing")]
    if let Some(clock) = super::sandbox::skipping_clock() {
        return clock.advance(duration);
    }
    std::thread::sleep(duration);
}

/// Lets time pass. It yields even for no time at all, and a sandbox skips ahead to its end.
pub(crate) fn sleep(duration: Duration) -> Timer {
    if duration.is_zero() {
        return Box::pin(yield_once());
    }
    #[cfg(feature = "testing")]
    if let Some(clock) = super::sandbox::skipping_clock() {
        return clock.timer(duration, None);
    }
    executor_timer(duration)
}

/// Goes off once time has passed. A sandbox does not skip ahead to it, since the attempt may be doing real work.
pub(crate) fn alarm(duration: Duration) -> Timer {
    #[cfg(feature = "testing")]
    if let Some(clock) = super::sandbox::skipping_clock() {
        return clock.timer(duration, Some(executor_timer(duration)));
    }
    executor_timer(duration)
}

fn executor_timer(duration: Duration) -> Timer {
    #[cfg(feature = "tokio")]
    if tokio::runtime::Handle::try_current().is_ok() {
        let sleep = tokio::time::sleep(duration);
        let end = sleep.deadline();
        // Another executor that runs inside a task never refills tokio's cooperative budget.
        return Box::pin(TokioTimer { sleep: tokio::task::unconstrained(sleep), end, replacement: None });
    }
    portable_timer::sleep(duration)
}

#[cfg(feature = "tokio")]
pin_project_lite::pin_project! {
    /// tokio's timer panics once its runtime shuts down. A blocking task outlives that, and so must its wait.
    struct TokioTimer<F> {
        #[pin]
        sleep: F,
        end: tokio::time::Instant,
        replacement: Option<Timer>,
    }
}

#[cfg(feature = "tokio")]
impl<F: Future<Output = ()>> Future for TokioTimer<F> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut std::task::Context<'_>) -> Poll<()> {
        let this = self.project();
        if this.replacement.is_none() {
            if let Ok(poll) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| this.sleep.poll(cx))) {
                return poll;
            }
        }
        this.replacement
            .get_or_insert_with(|| portable_timer::sleep(*this.end - tokio::time::Instant::now()))
            .as_mut()
            .poll(cx)
    }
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
