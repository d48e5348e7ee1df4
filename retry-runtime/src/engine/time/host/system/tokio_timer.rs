//! tokio's timer, which goes on even after its runtime has shut down.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Instant, Sleep};

use super::portable_timer;
use crate::engine::time::sleeper::Timer;

/// `None` outside a runtime.
pub(super) fn sleep(duration: Duration) -> Option<Timer> {
    tokio::runtime::Handle::try_current().ok()?;
    let sleep = tokio::time::sleep_until(Instant::now().checked_add(duration)?);
    Some(Box::pin(TokioTimer {
        sleep,
        replacement: None,
    }))
}

/// Gives `None` once the runtime has shut down, which makes tokio's timer panic. A blocking task
/// outlives its runtime, and so must its wait.
#[inline(always)]
pub(super) fn poll(sleep: Pin<&mut Sleep>, cx: &mut Context<'_>) -> Option<Poll<()>> {
    // Another executor that runs inside a task never refills tokio's cooperative budget.
    let sleep = pin!(tokio::task::unconstrained(sleep));
    catch_unwind(AssertUnwindSafe(|| sleep.poll(cx))).ok()
}

pin_project_lite::pin_project! {
    struct TokioTimer {
        #[pin]
        sleep: Sleep,
        replacement: Option<Timer>,
    }
}

impl Future for TokioTimer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut this = self.project();
        if this.replacement.is_none() {
            if let Some(polled) = poll(this.sleep.as_mut(), cx) {
                return polled;
            }
        }
        let replace = || portable_timer::sleep(this.sleep.deadline() - Instant::now());
        this.replacement
            .get_or_insert_with(replace)
            .as_mut()
            .poll(cx)
    }
}
