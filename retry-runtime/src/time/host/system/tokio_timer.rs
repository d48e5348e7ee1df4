use std::pin::Pin;
use std::task::Poll;
use std::time::Instant;

use super::portable_timer;
use crate::time::timer::Timer;

/// `None` outside a runtime.
#[inline]
pub(super) fn sleep_until(end: Instant) -> Option<Timer> {
    tokio::runtime::Handle::try_current().ok()?;
    let (sleep, end) = (tokio::time::sleep_until(end.into()), end.into());
    // Another executor that runs inside a task never refills tokio's cooperative budget.
    Some(Box::pin(TokioTimer { sleep: tokio::task::unconstrained(sleep), end, replacement: None }))
}

pin_project_lite::pin_project! {
    /// tokio's timer panics once its runtime shuts down. A blocking task outlives that, and so must its wait.
    struct TokioTimer<F> {
        #[pin]
        sleep: F,
        end: tokio::time::Instant,
        replacement: Option<Timer>,
    }
}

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
