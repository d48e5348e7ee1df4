//! An operating system, with tokio's clock and timer where a call runs inside its runtime.

mod clock;
mod portable_timer;
#[cfg(feature = "tokio")]
mod reused_timer;
#[cfg(feature = "tokio")]
mod tokio_timer;

use std::sync::PoisonError;
use std::thread;
use std::time::Duration;

pub(crate) use clock::{date, is_real_time, now};
#[cfg(feature = "tokio")]
pub(crate) use reused_timer::ReusedTimer;

#[cfg(not(feature = "tokio"))]
pub(crate) use super::no_reused_timer::ReusedTimer;
use crate::engine::sync::lock;
use crate::engine::time::sleeper::{Blocker, Timer, yield_once};

pub(crate) fn timer(duration: Duration) -> Timer {
    #[cfg(feature = "tokio")]
    if let Some(timer) = tokio_timer::sleep(duration) {
        return timer;
    }
    portable_timer::sleep(duration)
}

/// Lets other tasks run.
pub(crate) fn pause() -> Timer {
    Box::pin(yield_once())
}

/// Says whether the whole time has passed.
pub(crate) fn block(blocker: &Blocker, most: Duration) -> bool {
    // WASI may have no threads, and then no condition variables.
    if cfg!(all(target_family = "wasm", not(target_feature = "atomics"))) {
        thread::sleep(most);
        return true;
    }
    let is_woken = lock(&blocker.is_woken);
    let waited = blocker
        .changed
        .wait_timeout_while(is_woken, most, |is_woken| !*is_woken);
    !std::mem::take(&mut *waited.unwrap_or_else(PoisonError::into_inner).0)
}
