//! The errors of other crates.
//!
//! A downcast only sees the very version of a type that it was compiled against. So a driver's reader is a macro, which
//! `error_class!` expands against the user's dependency
//! (and the feature `reqwest` against ours). It names only what every version has, and leaves the judging to `reading`.

#![allow(missing_docs, missing_debug_implementations, reason = "public only to generated code")]

pub mod absent;
mod diesel;
mod hyper;
mod pools;
mod postgres;
pub mod reading;
mod redis;
#[macro_use]
mod reqwest;
mod rusqlite;
mod sea_orm;
mod sqlx;
mod tonic;
mod tower;
mod ureq;

use super::chain::Link;
use super::{Failure, Reader};

pub(super) fn read(link: Link<'_>) -> Option<Failure> {
    const READERS: &[Reader] = &[
        #[cfg(feature = "hyper")]
        hyper::read,
        #[cfg(feature = "reqwest")]
        __read_reqwest!(::reqwest),
    ];
    READERS.iter().find_map(|read| read(link))
}

/// Whether the error has the name of reqwest's error but is another type, so that nothing in it is recognized.
#[cfg(feature = "reqwest")]
pub(crate) fn is_of_another_version(type_name: &str, error: Link<'_>) -> bool {
    type_name == std::any::type_name::<::reqwest::Error>() && !error.is::<::reqwest::Error>()
}
