//! What generated code uses to look at the user's types. Most of it chooses code by what a type
//! implements, on a [ladder].
//!
//! The ladders are the same with and without `std`, which only adds rungs, so switching it on
//! breaks no build.

#![allow(missing_docs, missing_debug_implementations)]

pub(crate) mod chain_ladder;
pub(crate) mod closure;
pub(crate) mod conversions;
pub(crate) mod hooks;
pub(crate) mod ladder;
pub(crate) mod matching;
pub(crate) mod report_ladder;
pub(crate) mod results;
pub(crate) mod used_up;
pub(crate) mod values;

#[cfg(feature = "std")]
pub(crate) mod class;
#[cfg(feature = "std")]
pub(crate) mod classes_in_on;
#[cfg(feature = "std")]
pub(crate) mod commit;
#[cfg(feature = "std")]
mod matching_classes;
