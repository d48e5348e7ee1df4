//! The errors of other crates.
//!
//! A downcast only sees the very version of a type that it was compiled against. So a driver's
//! reader is a macro, which `error_class!` expands against the user's dependency
//! (and the feature `reqwest` against ours). It names only what every version has, and leaves the
//! judging to `reading`.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

pub mod absent;
mod class_macro;
mod diesel;
mod faults;
mod pools;
mod postgres;
pub mod reading;
mod redis;
mod rusqlite;
mod sea_orm;
mod shorthand;
mod sqlx;
mod tonic;
mod tower;
mod ureq;
