//! The core: all that a call needs, whatever its options. It never names an extension.
//!
//! An extension comes in through one of these seams:
//!
//! | seam | lets it |
//! |---|---|
//! | [`guard::Guard`] | admit an attempt, wrap it while it runs, and learn how it ended |
//! | [`events::observers`] | see every event |
//! | [`policy_patch`] | change a function's policy and timeout while the program runs |
//! | [`time::simulation`] | replace the clock, the timers and the randomness |

pub(crate) mod policy;

#[cfg(feature = "macros")]
pub(crate) mod call;
#[cfg(feature = "macros")]
pub(crate) mod computed;
#[cfg(feature = "macros")]
pub(crate) mod error;
#[cfg(feature = "macros")]
pub(crate) mod failure;
#[cfg(feature = "macros")]
pub(crate) mod generated;
#[cfg(feature = "macros")]
pub(crate) mod reading;
pub(crate) mod span;

#[cfg(feature = "std")]
pub(crate) mod attachments;
#[cfg(feature = "std")]
pub(crate) mod attempt;
#[cfg(feature = "std")]
pub(crate) mod attempt_state;
#[cfg(feature = "std")]
pub(crate) mod breaker;
#[cfg(feature = "std")]
pub(crate) mod budget;
#[cfg(feature = "std")]
pub(crate) mod events;
#[cfg(feature = "std")]
pub(crate) mod guard;
#[cfg(feature = "std")]
pub(crate) mod key;
#[cfg(feature = "std")]
pub(crate) mod named_guard;
#[cfg(feature = "std")]
pub(crate) mod pattern;
#[cfg(feature = "std")]
pub(crate) mod policy_patch;
#[cfg(feature = "std")]
pub(crate) mod scope;
#[cfg(feature = "std")]
pub(crate) mod site;
#[cfg(feature = "std")]
pub(crate) mod switches;
#[cfg(feature = "std")]
pub(crate) mod sync;
#[cfg(feature = "std")]
pub(crate) mod time;
#[cfg(feature = "std")]
pub(crate) mod window;
