//! What an error means. Each is read once, into a [`Reading`].

#![cfg_attr(not(feature = "std"), allow(dead_code, unreachable_pub, reason = "only `std` has errors to recognize"))]

pub(crate) mod chain;
mod not_ready;
pub(crate) mod report;
mod source;

pub use not_ready::NotReady;
pub use source::ErrorSource;

with_std! {
    pub(crate) mod blind_spot;
    pub(crate) mod class;
    pub(crate) mod clients;
    pub mod codes;
    pub mod http;
    pub(crate) mod io;
    mod last_failure;
    pub mod on;
    mod own;
    mod read;
    pub(crate) mod text;

    pub use class::ErrorClass;
    pub use own::{CircuitOpen, InjectedFault, LimitExceeded, TimedOut};
    pub(crate) use last_failure::LastFailure;
    pub(crate) use own::LimitCause;

    pub use crate::engine::reading::{Cause, Reader, Reading};
    pub(crate) use crate::engine::reading::{Code, Strain};
}
