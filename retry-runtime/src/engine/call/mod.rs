//! One call. Its loop is in the user's function, and takes three steps for each attempt.
//!
//! | step | does | its slow part is in |
//! |---|---|---|
//! | [`Call::ready`] | asks the guards whether an attempt may start | `ready`, `wait` |
//! | [`Call::run`] | runs the attempt in its scope, under its timeout | `run`, `in_scope` |
//! | [`Call::settle`] | tells the guards how it went, and decides on a retry | `settle`, `retry` |

#![cfg_attr(
    not(feature = "std"),
    allow(dead_code, reason = "only `std` has a log to report to")
)]

pub(crate) mod call_info;
pub(crate) mod judgement;
pub(crate) mod outcome;
pub(crate) mod retry_info;
#[cfg(not(feature = "std"))]
pub(crate) mod without_std;

pub use judgement::Judgement;
#[cfg(not(feature = "std"))]
pub use without_std::{Call, Ready};

#[cfg(feature = "std")]
mod commit_error;
#[cfg(feature = "std")]
mod diagnosis;
#[cfg(feature = "std")]
mod ending;
#[cfg(feature = "std")]
mod in_scope;
#[cfg(feature = "std")]
pub(crate) mod limits;
#[cfg(feature = "std")]
mod own_step;
#[cfg(feature = "std")]
mod pause;
#[cfg(feature = "std")]
mod ready;
#[cfg(feature = "std")]
mod retry;
#[cfg(feature = "std")]
pub(crate) mod run;
#[cfg(feature = "std")]
mod settle;
#[cfg(feature = "std")]
pub(crate) mod state;
#[cfg(feature = "std")]
mod steps;
#[cfg(feature = "std")]
mod wait;
#[cfg(feature = "std")]
pub(crate) mod warnings;

#[cfg(feature = "std")]
pub use ready::Ready;
#[cfg(feature = "std")]
pub use steps::Call;
#[cfg(feature = "std")]
pub use wait::Wait;
