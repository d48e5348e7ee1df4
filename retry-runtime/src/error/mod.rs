//! What an error means. Each is read once, into a [`Failure`].

#![cfg_attr(not(feature = "std"), allow(dead_code, unreachable_pub, reason = "only `std` has errors to recognize"))]

pub(crate) mod chain;
#[cfg(feature = "std")]
mod class_macro;
#[cfg(feature = "std")]
pub(crate) mod drivers;
pub(crate) mod filter;
mod not_ready;
pub(crate) mod report;
mod source;

pub use not_ready::NotReady;
pub use source::ErrorSource;

pub use crate::failure::{Cause, Failure};

with_std! {
    pub(crate) mod blind_spot;
    pub(crate) mod class;
    pub mod codes;
    pub mod http;
    mod own;
    mod io;
    pub mod on;
    mod read;
    pub(crate) mod text;

    pub use class::ErrorClass;
    pub(crate) use crate::failure::{Code, Strain};
    pub(crate) use own::{LastFailure, LimitCause};
    pub use own::{CircuitOpen, InjectedFault, LimitExceeded, TimedOut};
    pub use read::Reader;
}
