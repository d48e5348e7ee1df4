//! The errors of the HTTP clients that a feature of this crate brings in.

#![allow(missing_docs, reason = "public only to generated code")]

pub(crate) mod destination;
mod hyper;
#[macro_use]
pub(crate) mod reqwest;

use super::chain::Link;
use crate::engine::reading::{Reader, Reading};

pub(super) fn read(link: Link<'_>) -> Option<Reading> {
    const READERS: &[Reader] = &[
        #[cfg(feature = "hyper")]
        hyper::read,
        #[cfg(feature = "reqwest")]
        |link| __read_reqwest!(error = super::chain::downcast::<::reqwest::Error>(link)?),
    ];
    READERS.iter().find_map(|read| read(link))
}

/// Whether the error has the name of reqwest's error but is another type, so that nothing in it is
/// recognized.
#[cfg(feature = "reqwest")]
#[inline]
pub(crate) fn is_of_another_version<'a>(
    type_name: &str,
    error: impl FnOnce() -> Option<Link<'a>>,
) -> bool {
    type_name == std::any::type_name::<::reqwest::Error>()
        && error().is_some_and(|error| !error.is::<::reqwest::Error>())
}
