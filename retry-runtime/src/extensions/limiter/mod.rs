//! The limiter: a concurrency limit, rates and a pause, with one queue for threads and tasks.

mod adaptive;
mod calm;
mod ceiling;
mod config;
mod feedback;
pub mod fleet;
mod gate;
mod gates;
mod guard;
mod handle;
mod keyed;
mod latency;
#[cfg(all(test, retry_loom))]
mod loom_models;
mod pace;
mod permit;
mod queue;
mod quotas;
mod rate;
mod refusals;
mod registry;
mod spell;
mod stand_in;
mod throttle;

pub use config::LimiterConfig;
pub use guard::LimiterGuard;
pub use handle::Limiter;
pub use keyed::KeyedLimiter;
pub use permit::HeldPermit;
#[cfg(feature = "serde")]
pub(crate) use rate::MOST_RATES;
