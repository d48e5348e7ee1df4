//! The circuit breaker.

mod circuit;
mod circuits;
mod config;
mod deferred;
mod flakiness;
mod guard;
mod handle;
mod keys;
#[cfg(all(test, retry_loom))]
mod loom_models;
mod permit;
mod registry;

#[cfg(feature = "serde")]
pub(crate) use circuits::Force;
pub use config::BreakerConfig;
pub use deferred::DeferredOutcome;
pub use guard::BreakerGuard;
pub use handle::Breaker;
