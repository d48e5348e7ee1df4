//! The one source of randomness: the sandbox's, else the operating system's.

use std::hash::{BuildHasher, RandomState};

use super::host;
use crate::policy::{Policy, Waits};

/// For jitter and fault rates.
pub(crate) fn seed() -> u64 {
    #[cfg(feature = "testing")]
    if let Some(sandbox) = super::sandbox::current() {
        return sandbox.random();
    }
    from_system()
}

/// For idempotency keys, which may reach a real server even from a sandbox.
pub(crate) fn unique() -> u64 {
    #[cfg(feature = "testing")]
    if let Some(sandbox) = super::sandbox::current().filter(|sandbox| sandbox.seeds_keys) {
        return sandbox.random();
    }
    from_system()
}

/// It keeps no state, so a forked child draws other numbers than its parent. A call cannot fail for the lack of them.
fn from_system() -> u64 {
    getrandom::u64().unwrap_or_else(|_| RandomState::new().hash_one(host::date()))
}

impl Policy {
    /// The waits of one call whose every attempt fails at once. Each iterator draws its own jitter.
    ///
    /// ```
    /// let total: std::time::Duration = retry_runtime::Policy::new().waits().sum();
    /// assert!(total.as_millis() <= 700);
    /// ```
    pub fn waits(&self) -> Waits {
        self.waits_with_seed(seed())
    }
}
