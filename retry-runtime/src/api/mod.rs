//! The public modules that join several extensions, and all that generated code names.

#[cfg(feature = "std")]
pub mod call;
#[cfg(feature = "metrics")]
pub mod metrics;
#[doc(hidden)]
pub mod private;
#[cfg(feature = "serde")]
pub(crate) mod settings_file;
#[cfg(feature = "std")]
pub mod stats;
#[cfg(feature = "testing")]
pub mod testing;
