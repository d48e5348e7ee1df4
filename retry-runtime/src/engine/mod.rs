//! The policy, and the one decision: wait, or stop. There is no clock, lock, sleep or event here, and no `std`.

#![cfg_attr(
    not(feature = "std"),
    allow(dead_code, unreachable_pub, unused_imports, reason = "the other layers use it")
)]

mod decision;
pub(crate) mod policy;
pub(crate) mod random;
mod reason;
mod verdict;
mod waits;

pub(crate) use decision::{Limits, OwnBackoff, decide};
pub use policy::{Backoff, Jitter, Policy};
pub use reason::Reason;
pub use verdict::Verdict;
pub use waits::Waits;
