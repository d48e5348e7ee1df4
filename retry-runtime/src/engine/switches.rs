//! What is switched on in this process.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// The switches that every call has to heed share a word, so that it finds out with one load.
static OBSERVING: AtomicU8 = AtomicU8::new(0);
static OTHERS: AtomicU8 = AtomicU8::new(0);

#[derive(Clone, Copy)]
pub(crate) enum Switch {
    /// Someone has subscribed to the events.
    Listeners = 1,
    /// An observer wants the events of every thread.
    Observers = 2,
    /// Some thread is in a simulation, which need not be this one.
    Simulations = 4,
    /// An observer wants every change of a guard's queue.
    QueueGauges = 8,
    /// The policy patch has held a timeout. Until then, no attempt asks it for one.
    PatchedTimeouts = 16,
}

impl Switch {
    pub(crate) fn set(self, is_on: bool) {
        if is_on {
            self.word().fetch_or(self as u8, Relaxed);
        } else {
            self.word().fetch_and(!(self as u8), Relaxed);
        }
    }

    #[inline]
    pub(crate) fn is_on(self) -> bool {
        self.word().load(Relaxed) & self as u8 != 0
    }

    #[inline]
    fn word(self) -> &'static AtomicU8 {
        match self {
            Self::Listeners | Self::Observers | Self::Simulations => &OBSERVING,
            Self::QueueGauges | Self::PatchedTimeouts => &OTHERS,
        }
    }
}

/// Whether anything but the log may want the events of this thread.
#[inline]
pub(crate) fn may_be_observed() -> bool {
    observing() != 0
}

/// The switches that make it so.
#[inline]
pub(crate) fn observing() -> u8 {
    OBSERVING.load(Relaxed)
}
