//! The errors of other crates.
//!
//! A downcast only sees the very version of a type that it was compiled against. So a driver's reader is a macro, which
//! `error_class!` expands against the user's dependency, and a feature against ours. It names only what every version
//! has, and leaves the judging to `reading`.

#![allow(missing_docs, missing_debug_implementations, reason = "public only to generated code")]

pub mod absent;
mod diesel;
mod hyper;
mod pools;
#[macro_use]
mod postgres;
pub mod reading;
mod redis;
#[macro_use]
mod reqwest;
#[macro_use]
mod rusqlite;
mod sea_orm;
#[macro_use]
mod sqlx;
#[macro_use]
mod tonic;
mod tower;
mod ureq;

use super::chain::Link;
use super::{Failure, Reader};

pub(super) fn read(link: Link<'_>) -> Option<Failure> {
    const READERS: &[Reader] = &[
        #[cfg(feature = "hyper")]
        hyper::read,
        #[cfg(feature = "tokio-postgres")]
        __read_tokio_postgres!(::tokio_postgres),
        #[cfg(feature = "reqwest")]
        __read_reqwest!(::reqwest),
        #[cfg(feature = "rusqlite")]
        __read_rusqlite!(::rusqlite),
        #[cfg(feature = "sqlx")]
        __read_sqlx!(::sqlx_core),
        #[cfg(feature = "tonic")]
        __read_tonic!(::tonic),
    ];
    READERS.iter().find_map(|read| read(link))
}

/// Whether the error has the name of a driver's error but is another type, so that nothing in it is recognized.
pub(crate) fn is_of_another_version(type_name: &'static str, error: Link<'_>) -> bool {
    #[cfg_attr(not(any(feature = "reqwest", feature = "sqlx", feature = "tonic")), allow(dead_code))]
    fn is_namesake<Driver: std::error::Error + 'static>(type_name: &str, error: Link<'_>) -> bool {
        type_name == std::any::type_name::<Driver>() && !error.is::<Driver>()
    }
    // Cargo allows only one version of the other drivers in a build.
    const CHECKS: &[fn(&str, Link<'_>) -> bool] = &[
        #[cfg(feature = "reqwest")]
        is_namesake::<::reqwest::Error>,
        #[cfg(feature = "sqlx")]
        is_namesake::<sqlx_core::error::Error>,
        #[cfg(feature = "tonic")]
        is_namesake::<::tonic::Status>,
    ];
    CHECKS.iter().any(|is_namesake| is_namesake(type_name, error))
}
