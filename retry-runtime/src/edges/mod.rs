//! What generated code and operators call. Nothing else in the runtime imports from here.

#[cfg(feature = "catalog")]
pub(crate) mod catalog;
#[cfg(feature = "chaos")]
pub mod chaos;
#[cfg(feature = "std")]
mod error_class;
pub mod generated;
#[cfg(feature = "metrics")]
pub mod metrics;
#[cfg(feature = "std")]
pub mod overrides;
#[cfg(feature = "std")]
pub mod stats;
#[cfg(feature = "testing")]
pub mod testing;
