//! The stream of events that feeds the logs, the statistics and the metrics, for listeners of your
//! own.
//!
//! ```
//! use std::sync::mpsc;
//! use retry_runtime::events::{self, Event};
//!
//! #[retry_runtime::retry(max = 2, base = "1ms")]
//! fn find() -> Option<u8> {
//!     None
//! }
//!
//! let (sender, retries) = mpsc::channel();
//! let subscription = events::subscribe(move |event| {
//!     if let Event::Retry { attempt, .. } = event {
//!         sender.send(*attempt).unwrap();
//!     }
//! });
//! find();
//! drop(subscription);
//! assert!(retries.iter().eq([1, 2]));
//! ```

pub use super::event::{ErrorInfo, Event, HedgeOutcome};
pub use super::listeners::{Subscription, subscribe};
pub use crate::engine::policy::Reason;
