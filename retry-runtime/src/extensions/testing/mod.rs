//! The sandbox, chaos, and the check that is built on both.

#[cfg(feature = "chaos")]
pub mod chaos;
#[cfg(all(feature = "chaos", feature = "testing"))]
pub(crate) mod check;
#[cfg(feature = "testing")]
mod recording;
#[cfg(feature = "testing")]
pub(crate) mod sandbox;
