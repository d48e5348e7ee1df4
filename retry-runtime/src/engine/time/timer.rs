//! The one place that sleeps: on a simulation's timers, or else on the host's.

use std::time::Duration;

pub(crate) use super::sleeper::{Blocker, Purpose, Timer};
use super::{host, simulation};

/// Whether a simulation skips this thread's waits.
pub(crate) fn is_skipped() -> bool {
    simulation::current().is_some_and(|simulation| simulation.skips_waits())
}

/// A delay yields even if it takes no time at all.
pub(crate) fn start(purpose: Purpose, duration: Duration) -> Timer {
    match simulation::current() {
        _ if purpose == Purpose::Delay && duration.is_zero() => host::pause(),
        Some(simulation) => simulation.timer(purpose, duration),
        None => host::timer(duration),
    }
}

/// Blocks this thread, and says whether the whole time has passed. `Duration::MAX` never passes.
pub(crate) fn block(blocker: &Blocker, purpose: Purpose, duration: Duration) -> bool {
    match simulation::current() {
        Some(simulation) => simulation.block(blocker, purpose, duration),
        None => host::block(blocker, duration),
    }
}
