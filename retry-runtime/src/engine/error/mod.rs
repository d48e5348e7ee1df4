//! What an error means. Each is read once, into a [`Reading`].

#![cfg_attr(
    not(feature = "std"),
    allow(
        dead_code,
        unreachable_pub,
        reason = "only `std` has errors to recognize"
    )
)]

pub(crate) mod chain;
mod not_ready;
pub(crate) mod report;
mod source;

pub use not_ready::NotReady;
pub use source::ErrorSource;

#[cfg(feature = "std")]
pub(crate) mod blind_spot;
#[cfg(feature = "std")]
pub(crate) mod class;
#[cfg(feature = "std")]
pub(crate) mod clients;
#[cfg(feature = "std")]
pub mod codes;
#[cfg(feature = "std")]
pub mod http;
#[cfg(feature = "std")]
pub(crate) mod io;
#[cfg(feature = "std")]
mod last_failure;
#[cfg(feature = "std")]
pub mod on;
#[cfg(feature = "std")]
mod own;
#[cfg(feature = "std")]
mod read;
#[cfg(feature = "std")]
pub(crate) mod text;

#[cfg(feature = "std")]
pub use class::ErrorClass;
#[cfg(feature = "std")]
pub(crate) use last_failure::LastFailure;
#[cfg(feature = "std")]
pub(crate) use own::LimitCause;
#[cfg(feature = "std")]
pub use own::{CircuitOpen, InjectedFault, LimitExceeded, TimedOut};

#[cfg(feature = "std")]
pub use crate::engine::reading::{Cause, Reader, Reading};
#[cfg(feature = "std")]
pub(crate) use crate::engine::reading::{Code, Strain};
