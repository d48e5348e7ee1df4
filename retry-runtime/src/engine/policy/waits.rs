use core::iter::FusedIterator;
use core::time::Duration;

use super::Schedule;
use super::{Limits, Policy, decide};
use crate::engine::span::Span;

impl Policy {
    /// Like `waits`, with jitter that follows from `seed`: for simulations, and for `no_std`.
    ///
    /// ```
    /// let policy = retry_runtime::Policy::new();
    /// assert!(policy.waits_with_seed(7).eq(policy.waits_with_seed(7)));
    /// ```
    pub fn waits_with_seed(&self, seed: u64) -> Waits {
        Waits {
            policy: *self,
            seed,
            schedule: None,
            time_left: self.time_limit().map_or(Span::MAX, Span::new),
        }
    }
}

/// The waits of one call: at most `max` of them, and none that would end after the deadline.
///
/// ```
/// use retry_runtime::{Jitter, Policy, Waits};
///
/// let waits: Waits = Policy::new().jitter(Jitter::None).waits();
/// assert!(waits.map(|wait| wait.as_millis()).eq([100, 200, 400]));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Waits {
    policy: Policy,
    seed: u64,
    schedule: Option<Schedule>,
    time_left: Span,
}

impl Iterator for Waits {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        let limits = Limits {
            time_left: self.time_left,
            ..Limits::default()
        };
        let wait = decide(
            &mut self.schedule,
            &self.policy,
            None,
            &limits,
            None,
            &|| self.seed,
        )
        .ok();
        self.time_left = wait.map_or(Span::ZERO, |wait| self.time_left.minus(wait));
        wait.map(Span::duration)
    }
}

impl FusedIterator for Waits {}
