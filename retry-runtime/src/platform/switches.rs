//! One word that says who is watching, so that a call nobody watches finds out with one relaxed load.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

static SWITCHES: AtomicU8 = AtomicU8::new(0);

#[derive(Clone, Copy)]
pub(crate) enum Switch {
    Listeners = 1,
    Sinks = 2,
    /// Some thread is in a sandbox; not necessarily this one.
    Sandboxes = 4,
}

impl Switch {
    pub(crate) fn set(self, on: bool) {
        if on {
            SWITCHES.fetch_or(self as u8, Relaxed);
        } else {
            SWITCHES.fetch_and(!(self as u8), Relaxed);
        }
    }

    #[inline]
    pub(crate) fn is_on(self) -> bool {
        SWITCHES.load(Relaxed) & self as u8 != 0
    }
}

#[inline(always)]
pub(crate) fn any_on() -> bool {
    SWITCHES.load(Relaxed) != 0
}

/// Whether anything would receive an event from this thread.
pub(crate) fn watched() -> bool {
    SWITCHES.load(Relaxed) & !(Switch::Sandboxes as u8) != 0 || super::in_sandbox()
}
