//! What generated code and operators call. Nothing else in the runtime imports from here.

#[cfg(feature = "catalog")]
pub(crate) mod catalog;
#[cfg(feature = "chaos")]
pub mod chaos;
mod error_class;
pub mod generated;
#[cfg(feature = "metrics")]
pub mod metrics;
pub mod overrides;
pub mod stats;
#[cfg(feature = "testing")]
pub mod testing;
