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
pub(crate) mod error;
#[cfg(feature = "macros")]
pub(crate) mod computed;
#[cfg(feature = "macros")]
pub(crate) mod failure;
#[cfg(feature = "macros")]
pub(crate) mod generated;
#[cfg(feature = "macros")]
pub(crate) mod reading;
#[cfg(feature = "macros")]
pub(crate) mod span;

#[cfg(feature = "macros")]
with_std! {
    pub(crate) mod attachments;
    pub(crate) mod attempt;
    pub(crate) mod attempt_state;
    pub(crate) mod breaker;
    pub(crate) mod budget;
    pub(crate) mod events;
    pub(crate) mod guard;
    pub(crate) mod key;
    pub(crate) mod named_guard;
    pub(crate) mod pattern;
    pub(crate) mod policy_patch;
    pub(crate) mod scope;
    pub(crate) mod site;
    pub(crate) mod switches;
    pub(crate) mod sync;
    pub(crate) mod time;
    pub(crate) mod window;
}
