//! What a call takes from its surroundings: time, randomness, and what the attempt around it has to tell.

pub(crate) mod clock;
pub(crate) mod entropy;
pub(crate) mod host;
pub(crate) mod lending;
pub(crate) mod nesting;
#[cfg(feature = "testing")]
pub(crate) mod sandbox;
pub(crate) mod signal;
pub(crate) mod switches;
pub(crate) mod sync;
pub(crate) mod timer;
#[cfg(feature = "testing")]
mod virtual_clock;
pub(crate) mod watcher;

/// Whether this thread has entered a sandbox.
#[inline]
pub(crate) fn in_sandbox() -> bool {
    #[cfg(feature = "testing")]
    return sandbox::current().is_some();
    #[cfg(not(feature = "testing"))]
    false
}
