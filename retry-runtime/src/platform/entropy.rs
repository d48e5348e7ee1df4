//! The one source of randomness. It asks the system each time, so a forked child never repeats its parent's draws.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use rand::TryRng;
use rand::rngs::SysRng;

use crate::engine::{Policy, Waits};

pub(crate) fn seed() -> u64 {
    #[cfg(feature = "testing")]
    if let Some(sandbox) = super::sandbox::current() {
        return sandbox.random();
    }
    SysRng.try_next_u64().unwrap_or_else(|_| RandomState::new().hash_one((std::process::id(), SystemTime::now())))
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
