//! One thread's count of calls, for which a busy thread seldom reads the clock.
//!
//! After a reading, a short run of calls is taken to be in the same slice. The next reading
//! confirms that, unless the traffic paused somewhere in the run. Its calls are then in doubt, and
//! one that retries is counted anew.

use std::sync::atomic::Ordering::Relaxed;

use crate::engine::sync::modelled::AtomicU64;
use crate::engine::time::{clock, simulation};
use crate::engine::window::Slice;

/// A run has one call for each this many in the slice so far, and is shorter than this.
const CALLS_PER_READING: u32 = 64;
/// A lane hands its count over long before that can overflow.
const MOST_IN_LANE: u32 = 1 << 30;

/// Each is a count, packed with its slice.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Lane {
    calls: AtomicU64,
    /// The end of the present run, or 0.
    trusted_until: AtomicU64,
    /// The end of the latest run with a pause in it.
    doubted_until: AtomicU64,
}

fn run_length(calls: u32) -> u32 {
    (calls / CALLS_PER_READING).min(CALLS_PER_READING - 1)
}

impl Lane {
    /// Gives the receipt, unless the clock has to be read.
    #[inline(always)]
    pub(super) fn count_in_run(&self) -> Option<u64> {
        let is_in_run = self.calls.load(Relaxed) < self.trusted_until.load(Relaxed)
            && !simulation::is_entered();
        is_in_run.then(|| self.calls.fetch_add(1, Relaxed))
    }

    /// Gives the calls of an earlier slice, if they have to make room.
    pub(super) fn count_in(&self, slice: Slice) -> Option<(Slice, u32)> {
        if !(slice.pack(0)..slice.pack(MOST_IN_LANE)).contains(&self.calls.load(Relaxed)) {
            self.end_run_if_paused(slice);
            self.end_run();
            return Some(slice.unpack(self.calls.swap(slice.pack(1), Relaxed)));
        }
        let calls = self.calls.fetch_add(1, Relaxed) as u32 + 1;
        let is_real_time = || {
            self.trusted_until.load(Relaxed) > 0 && !simulation::is_entered() || clock::is_real()
        };
        let has_run = run_length(calls) > 0 && is_real_time();
        self.trusted_until.store(
            if has_run {
                slice.pack(calls + run_length(calls))
            } else {
                0
            },
            Relaxed,
        );
        None
    }

    pub(super) fn calls(&self, now: Slice) -> (Slice, u32) {
        now.unpack(self.calls.load(Relaxed))
    }

    pub(super) fn end_run_if_paused(&self, now: Slice) {
        let end = self.trusted_until.load(Relaxed);
        if end > 0 && now.0.wrapping_sub(now.unpack(end).0.0) > 1 {
            self.doubted_until.store(end, Relaxed);
            self.end_run();
        }
    }

    /// A receipt does not name its lane, so this may also hold for a few of another's.
    pub(super) fn doubts(&self, receipt: u64) -> bool {
        let end = self.doubted_until.load(Relaxed);
        (end - u64::from(run_length(end as u32))..end).contains(&receipt)
    }

    pub(super) fn end_run(&self) {
        self.trusted_until.store(0, Relaxed);
    }
}
