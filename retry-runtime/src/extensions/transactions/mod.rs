//! What the option `transaction` needs to know of the user's types.
//!
//! sqlx and sea-orm are used through traits, which only code in the user's crate can name. So
//! `error_class!` implements the traits of these modules for them, and generated code asks each
//! class in `on` whether it does.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

pub mod begin;
mod candidate;
pub mod check;
pub mod held;
mod not_whole;

pub use candidate::{AsyncCommit, Committed, Unknown, candidate};
