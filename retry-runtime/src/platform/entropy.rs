//! The one source of randomness: the sandbox's, else the host's.

use super::host;
use crate::engine::{Policy, Waits};

pub(crate) fn seed() -> u64 {
    #[cfg(feature = "testing")]
    if let Some(sandbox) = super::sandbox::current() {
        return sandbox.random();
    }
    host::random()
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
