//! The one source of randomness: a simulation's, or else the operating system's.

use std::hash::{BuildHasher, RandomState};

use super::{host, simulation};
use crate::engine::policy::{Policy, Waits};

/// A number for jitter and fault rates.
pub(crate) fn seed() -> u64 {
    simulation::current().map_or_else(from_system, |simulation| simulation.random())
}

/// A number for an idempotency key, which may reach a real server even from a simulation.
pub(crate) fn unique() -> u64 {
    let seeded = simulation::current().filter(|simulation| simulation.seeds_keys());
    seeded.map_or_else(from_system, |simulation| simulation.random())
}

/// It keeps no state, so a forked child draws other numbers than its parent. A call cannot fail for
/// the lack of them.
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
