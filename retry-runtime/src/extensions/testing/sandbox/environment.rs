//! What a sandbox puts in the place of the host's time and randomness.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use super::virtual_clock::VirtualClock;
use crate::engine::attachments::Attachments;
use crate::engine::sync::lock;
use crate::engine::time::clock::Moment;
use crate::engine::time::host;
use crate::engine::time::simulation::Simulation;
use crate::engine::time::timer::{Blocker, Purpose, Timer};
use crate::extensions::testing::recording::Recording;

/// The real time that other attempts get to end in, before a wait in a queue is skipped.
const PATIENCE_IN_QUEUE: Duration = Duration::from_secs(1);
/// In a check, no backoff really takes longer.
const LONGEST_REAL_BACKOFF: Duration = Duration::from_millis(100);

pub(crate) struct Environment {
    pub(super) clock: Arc<VirtualClock>,
    /// Set if time is left to the executor. The virtual clock then only holds what was added by
    /// hand.
    executor: Option<ExecutorClock>,
    random: Mutex<Xoshiro256PlusPlus>,
    seeds_keys: bool,
    /// Set in a run of a check. It is how much more real time the backoffs may take.
    check_patience: Option<Mutex<Duration>>,
    tables: Attachments,
}

impl Environment {
    pub(super) fn new(seed: Option<u64>, uses_executor_clock: bool) -> Self {
        Recording::start();
        Self {
            clock: Arc::default(),
            executor: uses_executor_clock.then(ExecutorClock::start),
            random: Mutex::new(Xoshiro256PlusPlus::seed_from_u64(seed.unwrap_or(0))),
            seeds_keys: seed.is_some(),
            check_patience: None,
            tables: Attachments::new(),
        }
    }

    /// On the executor's clock, which no backoff moves, only a request that is really slow times
    /// out.
    #[cfg(feature = "chaos")]
    pub(crate) fn for_check(patience: Duration) -> Self {
        Self {
            check_patience: Some(Mutex::new(patience)),
            ..Self::new(None, true)
        }
    }
}

impl Simulation for Environment {
    fn now(&self) -> Moment {
        self.clock.now().plus(
            self.executor
                .as_ref()
                .map(ExecutorClock::elapsed)
                .unwrap_or_default(),
        )
    }

    fn random(&self) -> u64 {
        lock(&self.random).next_u64()
    }

    fn seeds_keys(&self) -> bool {
        self.seeds_keys
    }

    fn skips_waits(&self) -> bool {
        self.executor.is_none()
    }

    fn timer(&self, purpose: Purpose, duration: Duration) -> Timer {
        if !self.skips_waits() {
            return host::timer(duration);
        }
        let real_time = match purpose {
            Purpose::Delay => None,
            Purpose::Queue => Some(duration.min(PATIENCE_IN_QUEUE)),
            Purpose::Timeout => Some(duration),
        };
        self.clock
            .clone()
            .timer(duration, real_time.map(host::timer))
    }

    fn block(&self, blocker: &Blocker, purpose: Purpose, duration: Duration) -> bool {
        let is_delay = purpose == Purpose::Delay;
        if !self.skips_waits() || !is_delay && duration == Duration::MAX {
            return host::block(blocker, duration);
        }
        let end = self.clock.now().plus(duration);
        let has_passed = is_delay || host::block(blocker, duration.min(PATIENCE_IN_QUEUE));
        if has_passed {
            self.clock.advance(if is_delay {
                duration
            } else {
                end.since(self.clock.now())
            });
        }
        has_passed
    }

    fn count_call(&self, change: isize) {
        self.clock.count_call(change);
    }

    fn real_part_of_backoff(&self, backoff: Duration, follows_injected_fault: bool) -> Duration {
        let Some(patience) = &self.check_patience else {
            return backoff;
        };
        if follows_injected_fault {
            return Duration::ZERO;
        }
        let mut patience = lock(patience);
        let part = backoff.min(LONGEST_REAL_BACKOFF).min(*patience);
        *patience -= part;
        part
    }

    /// A guard that a run of a check has opened would keep the next run from retrying.
    fn spares_guards(&self) -> bool {
        self.check_patience.is_some()
    }

    fn tables(&self) -> &Attachments {
        &self.tables
    }
}

/// The clock of the runtime in which a sandbox was made, from any thread.
struct ExecutorClock {
    start: Moment,
    #[cfg(feature = "tokio")]
    runtime: std::panic::AssertUnwindSafe<Option<tokio::runtime::Handle>>,
}

impl ExecutorClock {
    fn start() -> Self {
        Self {
            start: host::now(),
            #[cfg(feature = "tokio")]
            runtime: std::panic::AssertUnwindSafe(tokio::runtime::Handle::try_current().ok()),
        }
    }

    fn elapsed(&self) -> Duration {
        #[cfg(feature = "tokio")]
        let _inside = tokio::runtime::Handle::try_current()
            .is_err_and(|error| error.is_missing_context())
            .then(|| self.runtime.as_ref().map(tokio::runtime::Handle::enter));
        host::now().since(self.start)
    }
}
