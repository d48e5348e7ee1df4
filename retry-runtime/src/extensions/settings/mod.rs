//! Settings that arrive as text while the program runs.

#[cfg(feature = "catalog")]
pub(crate) mod catalog;
pub(crate) mod error;
pub(crate) mod override_table;
pub mod overrides;
mod patch;
pub(crate) mod text;

pub use error::SettingsError;
