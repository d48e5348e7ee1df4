//! An operating system, with tokio's clock and timer where a call runs inside its runtime.

mod portable_timer;
#[cfg(feature = "tokio")]
mod tokio_timer;

use std::sync::{LazyLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use crate::sync::lock;
use crate::time::clock::Moment;
use crate::time::timer::{Blocker, Timer, yield_once};

static FIRST_READ: LazyLock<Instant> = LazyLock::new(Instant::now);

pub(crate) fn now() -> Moment {
    let instant = executor_instant();
    match instant.checked_duration_since(*FIRST_READ) {
        Some(after) => Moment::ORIGIN.plus(after),
        None => Moment::ORIGIN.minus(*FIRST_READ - instant),
    }
}

#[inline]
fn executor_instant() -> Instant {
    // Once any test has paused its clock, tokio panics here on a thread that is dropping its locals.
    #[cfg(feature = "tokio")]
    return std::panic::catch_unwind(tokio::time::Instant::now).map_or_else(|_| Instant::now(), Into::into);
    #[cfg(not(feature = "tokio"))]
    Instant::now()
}

/// Whether [`now`] follows the system's clock, and not a paused one of tokio's.
pub(crate) fn is_real_time() -> bool {
    let (before, instant, after) = (Instant::now(), executor_instant(), Instant::now());
    (before..=after).contains(&instant)
}

pub(crate) fn date() -> SystemTime {
    SystemTime::now()
}

pub(crate) fn timer(duration: Duration) -> Timer {
    timer_until(now().plus(duration))
}

pub(crate) fn timer_until(end: Moment) -> Timer {
    #[cfg(feature = "tokio")]
    if let Some(timer) = instant_of(end).and_then(tokio_timer::sleep_until) {
        return timer;
    }
    portable_timer::sleep(end.since(now()))
}

#[cfg(feature = "tokio")]
#[inline]
fn instant_of(moment: Moment) -> Option<Instant> {
    match moment < Moment::ORIGIN {
        true => FIRST_READ.checked_sub(Moment::ORIGIN.since(moment)),
        false => FIRST_READ.checked_add(moment.since(Moment::ORIGIN)),
    }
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
    let waited = blocker.changed.wait_timeout_while(lock(&blocker.is_woken), most, |is_woken| !*is_woken);
    !std::mem::take(&mut *waited.unwrap_or_else(PoisonError::into_inner).0)
}
