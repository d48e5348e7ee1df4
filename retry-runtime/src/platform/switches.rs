//! One word that says who is watching, so that a call nobody watches finds out with one relaxed load.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

static SWITCHES: AtomicU8 = AtomicU8::new(0);

#[derive(Clone, Copy)]
pub(crate) enum Switch {
    Listeners = 1,
    Sinks = 2,
    /// Some thread is in a sandbox; not necessarily this one.
    #[cfg(feature = "testing")]
    Sandboxes = 4,
    /// Some call has had a deadline. This one is no watcher.
    Deadlines = 8,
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
    SWITCHES.load(Relaxed) & !(Switch::Deadlines as u8) != 0
}

/// [`any_on`], or else whether an attempt around this call may have a deadline.
#[inline(always)]
pub(crate) fn any_on_or_may_have_deadline() -> bool {
    let on = SWITCHES.load(Relaxed);
    on != 0 && (on != Switch::Deadlines as u8 || super::nesting::may_be_enclosed())
}

/// Whether anything would receive an event from this thread.
pub(crate) fn watched() -> bool {
    SWITCHES.load(Relaxed) & (Switch::Listeners as u8 | Switch::Sinks as u8) != 0 || super::in_sandbox()
}
