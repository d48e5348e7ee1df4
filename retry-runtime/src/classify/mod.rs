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
mod source;
pub(crate) mod text;

pub use class::ErrorClass;
pub use failure::{Cause, Failure, Reader};
pub(crate) use failure::{Code, Strain};
pub use source::ErrorSource;
