//! The options that a call carries with it. Each is a [`Guard`], and a call has a tuple of those
//! that its function names, so it pays for no other.

#![allow(
    missing_debug_implementations,
    reason = "public only to generated code"
)]

mod context;
mod obstacle;
mod protocol;
mod time_limits;
mod times;
mod tuple;

pub use context::{Nesting, Priority};
pub(crate) use obstacle::Obstacle;
pub use obstacle::{Interruption, Refusal};
pub(crate) use protocol::{Admission, Grace, Guard, Milestone, Overview, WakeUp};
pub use time_limits::TimeLimits;
pub use times::Times;
pub(crate) use times::Turn;
