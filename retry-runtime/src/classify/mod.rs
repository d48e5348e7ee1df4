//! What an error means. Each is read once, into a [`Failure`].

pub(crate) mod chain;
mod class;
pub mod codes;
pub(crate) mod drivers;
mod failure;
pub(crate) mod filter;
mod io;
pub mod on;
pub(crate) mod report;

pub use class::ErrorClass;
pub(crate) use failure::{Cause, Failure};
