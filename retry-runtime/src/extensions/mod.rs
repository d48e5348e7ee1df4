//! What a call can do without. Each extension imports only the core, which never names one.

pub(crate) mod drivers;
pub(crate) mod hedging;
pub(crate) mod limiter;
#[cfg(feature = "metrics")]
pub(crate) mod metrics;
pub(crate) mod restore;
pub(crate) mod settings;
pub(crate) mod statistics;
pub(crate) mod streams;
#[cfg(any(feature = "chaos", feature = "testing"))]
pub(crate) mod testing;
pub mod transactions;
