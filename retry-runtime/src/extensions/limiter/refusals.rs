//! What the recent refusals of a service say: whether they are chance, and whether load causes them.

use super::feedback::{Feedback, Stamp};

/// A run of refusals is no chance once it has this length, and this much more for each refusal that
/// usually comes between two accepted attempts.
const SHORTEST_RUN: f64 = 4.0;
const RUN_FOR_EACH_USUAL_REFUSAL: f64 = 12.0;
/// A longer run is never put down to chance.
const LONGEST_RUN: f64 = 48.0;
/// The attempts before a run that show what is usual.
const BEFORE_RUN: u32 = u64::BITS;
/// The weight of one attempt in the share of unrelated refusals, and the most that this is believed.
const WEIGHT: f64 = 1.0 / 32.0;
const MOST_UNRELATED: f64 = 0.9;

/// Which attempts were refused, in the order in which they started.
///
/// Refusals come back sooner than successes, so in the order of the answers they would come in runs
/// that mean nothing. Here an attempt that is still running counts as accepted.
pub(super) struct Refusals {
    /// The number of the last attempt before these.
    origin: u64,
    /// The highest numbers of an attempt that was accepted, and of one that was refused.
    newest_accepted: u64,
    newest: u64,
    /// Bit `n` is set if the attempt that started `n` before `newest` was refused.
    bits: u128,
}

impl Refusals {
    pub(super) fn after(origin: u64) -> Self {
        Self {
            origin,
            newest_accepted: origin,
            newest: origin,
            bits: 0,
        }
    }

    pub(super) fn add(&mut self, number: u64) {
        let shifted = |bits: u128, by: u64| {
            let by = u32::try_from(by).ok();
            by.and_then(|by| bits.checked_shl(by)).unwrap_or(0)
        };
        self.bits = shifted(self.bits, number.saturating_sub(self.newest));
        self.newest = self.newest.max(number);
        self.bits |= shifted(1, self.newest - number);
    }

    pub(super) fn add_accepted(&mut self, number: u64) {
        self.newest_accepted = self.newest_accepted.max(number);
    }

    /// For those of a quota that was spent, which say nothing of what is usual.
    pub(super) fn forget(&mut self) {
        self.bits = 0;
    }

    pub(super) fn are_all_before(&self, number: u64) -> bool {
        self.newest < number
    }

    /// How many attempts in a row were refused, with none accepted since.
    pub(super) fn run(&self) -> u32 {
        if self.newest_accepted < self.newest {
            self.bits.trailing_ones()
        } else {
            0
        }
    }

    /// Whether the service's usual share of refusals cannot explain that run.
    pub(super) fn are_beyond_chance(&self) -> bool {
        let before = self.bits.checked_shr(self.run()).unwrap_or(0) as u64;
        let refused = f64::from(before.count_ones());
        let usual_between = refused / (f64::from(BEFORE_RUN) - refused);
        let needed = SHORTEST_RUN + RUN_FOR_EACH_USUAL_REFUSAL * usual_between;
        f64::from(self.run()) >= needed.min(LONGEST_RUN)
    }

    /// Whether the service has never done anything else.
    pub(super) fn are_all_there_is(&self) -> bool {
        self.newest_accepted == self.origin && u64::from(self.run()) >= self.newest - self.origin
    }
}

/// The refusals that load does not cause, such as those of one bad replica or one endpoint.
///
/// An attempt that takes the place of an accepted one adds no load, so only those are looked at.
#[derive(Default)]
pub(super) struct Unrelated {
    share: f64,
    was_latest_refused: bool,
}

impl Unrelated {
    pub(super) fn add(&mut self, stamp: Stamp, feedback: Feedback) {
        if !stamp.follows_success {
            return;
        }
        let is_unrelated = match feedback {
            Feedback::Overloaded => true,
            // Several in a row show a quota, and more concurrency would only spend that sooner.
            Feedback::RateLimited => !self.was_latest_refused,
            _ => false,
        };
        self.share += (f64::from(is_unrelated) - self.share) * WEIGHT;
        self.was_latest_refused = !matches!(feedback, Feedback::Succeeded | Feedback::RoomToSpare);
    }

    pub(super) fn for_each_success(&self) -> f64 {
        let share = self.share.min(MOST_UNRELATED);
        share / (1.0 - share)
    }
}
