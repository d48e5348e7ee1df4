//! One attribute that retries a sync or async function, with backoff, circuit breakers, retry
//! budgets and limiters.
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
//! `max` counts retries, so this body runs at most four times. **Retry only what is safe to
//! repeat:** a request that failed on its way back has already taken effect. Every option is
//! described on [`retry`]; [`retrying!`] takes them for a block, and [`resuming!`] for a stream.
//! The [`guide`] has a [tutorial](guide::tutorial), and covers errors, transactions, breakers, limiters, logs and testing.
//!
//! # Features
//!
//! | feature | default | adds |
//! |---|---|---|
//! | `macros` | yes | `#[retry]` and `retrying!`, with their waits and filters, in `no_std` without an allocator. [`Policy`] needs no feature |
//! | `std` | yes | every other option, `commit!`, `resuming!`, and timers |
//! | `tokio` | yes | tokio's timer and clock, when a call runs inside a tokio runtime |
//! | `tracing` | yes | logs, for `tracing` and `log` |
//! | `js` | | timers, a clock and randomness for [browsers and Node](guide::platforms) |
//! | `metrics` | | `metrics::install` |
//! | `serde` | | `Settings`, deserializing the configuration types, serializing statistics |
//! | `catalog` | | `Settings::unmatched`, and a warning for an override or a guard whose name matches nothing |
//! | `testing` | | `testing::Sandbox` |
//! | `chaos` | | `chaos::inject`; with `testing`, `testing::check_retries` |
//! | `hyper` | | the classes learn the errors beneath HTTP and gRPC clients |
//! | `http` | | `http::CheckStatus` |
//! | `reqwest` | | both of those, and the classes in [`on`] learn reqwest's errors; [`error_class!`] reads any other driver |

#![cfg_attr(not(feature = "std"), no_std)]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![forbid(unsafe_code)]

// The pages' snippets need drivers, so `tests/drivers/manual` compiles them.
#[cfg(all(doc, not(doctest)))]
#[cfg_attr(docsrs, doc(auto_cfg = false))]
pub mod guide;

// The core imports nothing else, each extension imports only the core, and `api` joins them.
#[cfg(feature = "macros")]
mod api;
mod engine;
#[cfg(feature = "std")]
mod extensions;

#[cfg(feature = "metrics")]
pub use api::metrics;
#[cfg(feature = "macros")]
#[doc(hidden)]
pub use api::private;
#[cfg(feature = "serde")]
pub use api::settings_file::Settings;
#[cfg(feature = "testing")]
pub use api::testing;
pub use engine::policy::{Backoff, Jitter, Policy, Reason, Verdict, Waits};
#[cfg(feature = "macros")]
pub use engine::{
    call::{call_info::CallInfo, retry_info::RetryInfo},
    error::NotReady,
};
#[cfg(feature = "std")]
#[doc(hidden)]
pub use extensions::drivers::reading as __reading;
#[cfg(feature = "chaos")]
pub use extensions::testing::chaos;
#[cfg(feature = "std")]
pub use {
    api::{call, call::retry_state::RetryState, stats},
    engine::attempt::Attempt,
    engine::breaker::{Breaker, BreakerConfig},
    engine::budget::{Budget, BudgetConfig},
    engine::error::{
        CircuitOpen, ErrorClass, ErrorSource, InjectedFault, LimitExceeded, TimedOut, codes, http,
        on,
    },
    engine::events::{guards::BreakerState, public as events},
    engine::scope::{Commit, RetryContext},
    extensions::limiter::{Limiter, LimiterConfig, fleet},
    extensions::settings::{SettingsError, overrides},
};

#[cfg(feature = "std")]
#[doc = include_str!("commit.md")]
#[macro_export]
macro_rules! commit {
    ($($step:tt)*) => {
        $crate::private::commit! { $crate $($step)* }
    };
}

/// Derives [`ErrorSource`](trait@ErrorSource) for an enum or a struct.
///
/// It exposes the error in each variant or struct that has one field, transparent or not.
/// Among several fields, it takes the one that is marked `#[source]` or `#[from]`, or is named
/// `source`. It goes on through a field that has the trait too, and passes over one that is no
/// error. If this crate is renamed, add `#[error_source(crate = path)]`.
///
/// ```
/// use retry_runtime::ErrorSource;
///
/// #[derive(ErrorSource)]
/// struct AppError(Box<dyn std::error::Error>);
///
/// assert!(AppError(std::fmt::Error.into()).error_source().unwrap().is::<std::fmt::Error>());
/// ```
#[cfg(feature = "std")]
pub use retry_macros::ErrorSource;
// The feature picks the macro, so generated code holds no `cfg` and carries no trace of chaos
// without it.
#[cfg(all(feature = "std", not(feature = "chaos")))]
#[doc = include_str!("resuming.md")]
#[cfg_attr(docsrs, doc(auto_cfg = false))]
pub use retry_macros::resuming;
#[cfg(feature = "chaos")]
#[doc = include_str!("resuming.md")]
#[cfg_attr(docsrs, doc(auto_cfg = false))]
pub use retry_macros::resuming_with_chaos as resuming;
#[cfg(all(feature = "std", not(feature = "chaos")))]
#[doc = include_str!("retry.md")]
#[cfg_attr(docsrs, doc(auto_cfg = false))]
pub use retry_macros::retry;
#[cfg(feature = "chaos")]
#[doc = include_str!("retry.md")]
#[cfg_attr(docsrs, doc(auto_cfg = false))]
pub use retry_macros::retry_with_chaos as retry;
#[cfg(all(feature = "macros", not(feature = "std")))]
/// Retries a sync or async function. The feature `std` brings most of its options, and their
/// documentation.
pub use retry_macros::retry_without_std as retry;
#[cfg(all(feature = "std", not(feature = "chaos")))]
#[doc = include_str!("retrying.md")]
#[cfg_attr(docsrs, doc(auto_cfg = false))]
pub use retry_macros::retrying;
#[cfg(feature = "chaos")]
#[doc = include_str!("retrying.md")]
#[cfg_attr(docsrs, doc(auto_cfg = false))]
pub use retry_macros::retrying_with_chaos as retrying;
#[cfg(all(feature = "macros", not(feature = "std")))]
/// Retries a closure, with the options of [`retry`].
pub use retry_macros::retrying_without_std as retrying;
