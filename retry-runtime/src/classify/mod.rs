//! What an error means. Each is read once, into a [`Failure`].

#![cfg_attr(not(feature = "std"), allow(dead_code, unreachable_pub, reason = "only `std` has errors to recognize"))]

pub(crate) mod chain;
#[cfg(feature = "std")]
pub(crate) mod drivers;
mod failure;
pub(crate) mod filter;
pub(crate) mod report;
mod source;

pub use failure::{Cause, Failure};
pub use source::ErrorSource;

with_std! {
    mod class;
    pub mod codes;
    mod io;
    pub mod on;
    mod read;
    pub(crate) mod text;

    pub use class::ErrorClass;
    pub(crate) use failure::{Code, Strain};
    pub use read::Reader;
}
