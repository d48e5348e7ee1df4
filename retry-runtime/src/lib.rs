//! One attribute that retries a sync or async function, with backoff, circuit breakers and retry budgets.
//!
//! ```
//! use std::io;
//! use std::net::{SocketAddr, TcpListener, TcpStream};
//!
//! use retry_runtime::on::ConnectionError;
//! use retry_runtime::retry;
//!
//! #[retry(max = 3, base = "500ms", jitter = "full", on = ConnectionError)]
//! fn connect(address: SocketAddr) -> io::Result<TcpStream> {
//!     TcpStream::connect(address)
//! }
//!
//! let server = TcpListener::bind("127.0.0.1:0")?;
//! connect(server.local_addr()?)?;
//! # Ok::<(), io::Error>(())
//! ```
//!
//! `max` counts retries, so this body runs at most four times. **Retry only what is safe to repeat:** a request that
//! failed on its way back has already taken effect. Every option is described on [`retry`].
//!
//! # Features
//!
//! | feature | default | adds |
//! |---|---|---|
//! | `std` | yes | everything but [`Policy`] and its arithmetic, which work in `no_std` |
//! | `tokio` | yes | tokio's timer and clock, when a call runs inside a tokio runtime |
//! | `tracing` | yes | logs, for `tracing` and `log` |
//! | `metrics` | | `metrics::install` |
//! | `serde` | | `Settings`, deserializing the configuration types, serializing statistics |
//! | `testing` | | `testing::Sandbox` |
//! | `chaos` | | `chaos::inject` |
//! | `http`, `reqwest` | | `http::CheckStatus`; the classes in [`on`] learn reqwest's errors |
//! | `rusqlite`, `sqlx`, `tokio-postgres`, `tonic` | | the classes in [`on`] learn that crate's errors |

#![cfg_attr(not(feature = "std"), no_std)]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![forbid(unsafe_code)]

mod policy;

pub use policy::{Backoff, Jitter, Policy, Waits};

#[cfg(feature = "std")]
pub use {
    attempt::{Attempt, RetryInfo},
    breaker::{Breaker, BreakerConfig, BreakerState},
    budget::{Budget, BudgetConfig},
    errors::{CircuitOpen, InjectedFault, TimedOut},
    settings::SettingsError,
    verdict::{ErrorClass, Verdict},
};

#[cfg(feature = "serde")]
pub use settings::Settings;

// The feature picks the macro, so generated code holds no `cfg` and carries no trace of chaos without it.
#[cfg(all(feature = "std", not(feature = "chaos")))]
#[doc = include_str!("retry.md")]
#[cfg_attr(docsrs, doc(auto_cfg = false))]
pub use retry_macros::retry;
#[cfg(feature = "chaos")]
#[doc = include_str!("retry.md")]
#[cfg_attr(docsrs, doc(auto_cfg = false))]
pub use retry_macros::retry_with_chaos as retry;

#[cfg(feature = "chaos")]
pub mod chaos;
#[cfg(feature = "std")]
pub mod codes;
#[cfg(feature = "std")]
pub mod events;
#[cfg(feature = "std")]
pub mod http;
#[cfg(feature = "metrics")]
pub mod metrics;
#[cfg(feature = "std")]
pub mod on;
#[cfg(feature = "std")]
pub mod overrides;
#[cfg(feature = "std")]
pub mod stats;
#[cfg(feature = "testing")]
pub mod testing;

#[cfg(feature = "std")]
#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;

#[cfg(feature = "std")]
mod attempt;
#[cfg(feature = "std")]
mod breaker;
#[cfg(feature = "std")]
mod budget;
#[cfg(feature = "std")]
mod call;
#[cfg(feature = "std")]
mod chain;
#[cfg(feature = "std")]
mod errors;
#[cfg(feature = "std")]
mod settings;
#[cfg(feature = "std")]
mod verdict;
#[cfg(feature = "std")]
mod window;
#[cfg(feature = "std")]
mod world;
