//! Everything that a call takes from outside itself: time, randomness and the process-wide registries.
//!
//! These are the seams that a sandbox replaces, and the only code that knows about sandboxes.

pub(crate) mod clock;
pub(crate) mod entropy;
mod registry;
#[cfg(feature = "testing")]
pub(crate) mod sandbox;
pub(crate) mod switches;
pub(crate) mod sync;
pub(crate) mod timer;

pub(crate) use registry::{Named, Registry};

/// Whether this thread has entered a sandbox.
#[inline]
pub(crate) fn in_sandbox() -> bool {
    #[cfg(feature = "testing")]
    return sandbox::current().is_some();
    #[cfg(not(feature = "testing"))]
    false
}
