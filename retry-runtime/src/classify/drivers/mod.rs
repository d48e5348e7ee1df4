//! The errors of other crates, each behind its feature.

#[cfg(feature = "tokio-postgres")]
mod postgres;
#[cfg(feature = "reqwest")]
mod reqwest;
#[cfg(feature = "rusqlite")]
mod rusqlite;
#[cfg(feature = "sqlx")]
mod sqlx;
#[cfg(feature = "tonic")]
mod tonic;

use super::Failure;
use super::chain::Link;

pub(super) fn read(link: Link<'_>) -> Option<Failure> {
    const READERS: &[fn(Link<'_>) -> Option<Failure>] = &[
        #[cfg(feature = "tokio-postgres")]
        postgres::read,
        #[cfg(feature = "reqwest")]
        reqwest::read,
        #[cfg(feature = "rusqlite")]
        rusqlite::read,
        #[cfg(feature = "sqlx")]
        sqlx::read,
        #[cfg(feature = "tonic")]
        tonic::read,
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
