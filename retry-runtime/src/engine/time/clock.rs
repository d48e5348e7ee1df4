//! The one source of time: a simulation's clock, or else the host's.

pub(crate) use super::moment::{Deadline, Moment, sooner};
use super::{host, simulation};

#[inline]
pub(crate) fn now() -> Moment {
    match simulation::current() {
        Some(simulation) => simulation.now(),
        None => host::now(),
    }
}

/// Whether [`now`] follows real time. A simulation's clock, or a paused one of tokio's, can jump by
/// hours between two calls.
pub(crate) fn is_real() -> bool {
    !simulation::is_entered() && host::is_real_time()
}
