//! One word that says who is watching, so that a call which nobody watches finds out with one load.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

static WATCHING: AtomicU8 = AtomicU8::new(0);

#[derive(Clone, Copy)]
pub(crate) enum Watching {
    Listeners = 1,
    Statistics = 2,
    Metrics = 4,
    /// Some thread is in a sandbox; not necessarily this one.
    #[cfg(feature = "testing")]
    Sandboxes = 8,
}

impl Watching {
    pub(crate) fn set(self, on: bool) {
        if on {
            WATCHING.fetch_or(self as u8, Relaxed);
        } else {
            WATCHING.fetch_and(!(self as u8), Relaxed);
        }
    }

    #[inline]
    pub(crate) fn is_on(self) -> bool {
        WATCHING.load(Relaxed) & self as u8 != 0
    }
}

#[inline]
pub(crate) fn by_any() -> bool {
    WATCHING.load(Relaxed) != 0
}
