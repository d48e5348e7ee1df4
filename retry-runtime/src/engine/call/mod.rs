//! One call. Its loop is in the user's function, and takes three steps for each attempt.
//!
//! | step | does | its slow part is in |
//! |---|---|---|
//! | [`Call::ready`] | asks the guards whether an attempt may start | `ready`, `wait` |
//! | [`Call::run`] | runs the attempt in its scope, under its timeout | `run` |
//! | [`Call::settle`] | tells the guards how it went, and decides on a retry | `settle`, `retry` |

#![cfg_attr(not(feature = "std"), allow(dead_code, reason = "only `std` has a log to report to"))]

pub(crate) mod call_info;
pub(crate) mod judgement;
pub(crate) mod outcome;
pub(crate) mod retry_info;
#[cfg(not(feature = "std"))]
pub(crate) mod without_std;

pub use judgement::Judgement;
#[cfg(not(feature = "std"))]
pub use without_std::{Call, Ready};

with_std! {
    mod commit_error;
    mod diagnosis;
    mod ending;
    pub(crate) mod limits;
    mod pause;
    mod ready;
    pub(crate) mod run;
    mod retry;
    mod settle;
    pub(crate) mod state;
    mod steps;
    mod wait;
    pub(crate) mod warnings;

    pub use ready::Ready;
    pub use steps::Call;
    pub use wait::Wait;
}
