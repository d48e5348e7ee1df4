//! Virtual time and isolation for tests. With the feature `chaos`, `check_retries` tells whether
//! code is safe to retry.
//!
//! ```
//! use std::time::Duration;
//! use retry_runtime::{retry, testing::Sandbox};
//!
//! #[retry(max = 2, base = "1h", jitter = "none", cap = "1d")]
//! fn sync_mirror() -> Result<(), &'static str> {
//!     Err("down")
//! }
//!
//! let sandbox = Sandbox::enter();
//! assert!(sync_mirror().is_err());
//! assert_eq!(sandbox.elapsed(), Duration::from_secs(3 * 3600));
//! ```

#[cfg(feature = "chaos")]
pub use crate::extensions::testing::check::{check_retries, check_retries_blocking, leave_out};
pub use crate::extensions::testing::sandbox::handle::{Sandbox, SandboxHandle};
