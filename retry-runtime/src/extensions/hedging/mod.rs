//! The option `hedge`: a second attempt beside one that is slow.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

mod course;
mod hedger;
mod race;
mod rest;
mod shared;

pub(crate) use course::Hedgeable;
pub use hedger::{HedgeAfter, Hedger};
pub use race::Race;
