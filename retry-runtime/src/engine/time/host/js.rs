//! A browser, a worker or Node.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use gloo_timers::future::TimeoutFuture;
use send_wrapper::SendWrapper;
use web_time::Instant;

pub(crate) use super::no_reused_timer::ReusedTimer;
use crate::engine::time::moment::Moment;
use crate::engine::time::sleeper::{Blocker, Timer};

/// `setTimeout` takes a longer delay for none at all.
const LONGEST_TIMEOUT: Duration = Duration::from_millis(i32::MAX as u64);

pub(crate) fn now() -> Moment {
    static FIRST_READ: LazyLock<Instant> = LazyLock::new(Instant::now);
    Moment::ORIGIN.plus(FIRST_READ.elapsed())
}

pub(crate) fn is_real_time() -> bool {
    true
}

pub(crate) fn date() -> SystemTime {
    SystemTime::UNIX_EPOCH
        + web_time::SystemTime::now()
            .duration_since(web_time::UNIX_EPOCH)
            .unwrap_or_default()
}

/// Wrapped, so that a function's future is as `Send` here as elsewhere. It never meets another
/// thread.
pub(crate) fn timer(duration: Duration) -> Timer {
    let end = now().plus(duration);
    Box::pin(SendWrapper::new(async move {
        // A timeout may also end a little early by this clock.
        loop {
            TimeoutFuture::new(
                end.since(now())
                    .min(LONGEST_TIMEOUT)
                    .as_micros()
                    .div_ceil(1_000) as u32,
            )
            .await;
            if now() >= end {
                break;
            }
        }
    }))
}

/// A task that merely wakes itself would keep the event loop from its timers and its I/O.
pub(crate) fn pause() -> Timer {
    timer(Duration::ZERO)
}

/// The main thread may not sleep, and nothing else runs meanwhile that could wake it.
pub(crate) fn block(_: &Blocker, duration: Duration) -> bool {
    let end = now().plus(duration);
    while now() < end {
        std::hint::spin_loop();
    }
    true
}
