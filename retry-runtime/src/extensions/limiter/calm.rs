//! Admits and releases attempts without the limiter's lock, for as long as there is nothing to
//! decide.
//!
//! A limiter is *calm* while it has no queue, rate or pause, has seen no trouble lately, and runs
//! at under a third of its limit. Then every attempt is admitted, and no success could change the
//! limit, so all that is left to do is to count. One atomic word does that, for the calls without a
//! key.
//!
//! The word is either open or closed. While it is open, it alone knows the counts. Whoever takes
//! the lock closes it first, and takes the counts over in the same step, so the code under the lock
//! never meets a change that it has not made. An attempt that finds the word closed takes the lock.
//! So nobody can be waiting while it is open, and a release never has anyone to wake.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use crate::engine::sync::modelled::AtomicU64;

/// One attempt in so many takes the lock anyway, so that the limiter goes on learning the latency.
const SAMPLE_ONE_IN: u64 = 16;
/// The part of its limit below which a limiter is calm. A success can at most triple the load.
const CALM_BELOW_ONE_IN: usize = 3;

// From its lowest bits up, the word holds the permits in flight, the most that it may give, which
// is 0 while it is closed, and the number of the latest permit. That number wraps after 2^44
// permits, which disturbs the order of the calls that are waiting at that moment.
const COUNT_BITS: u32 = 10;
const MOST_COUNTED: u64 = (1 << COUNT_BITS) - 1;
const ALLOWANCE: u64 = MOST_COUNTED << COUNT_BITS;
const NUMBER_SHIFT: u32 = 2 * COUNT_BITS;

#[derive(Default)]
pub(super) struct CalmGate(AtomicU64);

/// What the word keeps while it is open.
#[derive(Clone, Copy)]
pub(super) struct Counts {
    /// The number of the latest permit.
    pub(super) permits: u64,
    pub(super) in_flight: usize,
}

impl CalmGate {
    /// Gives the number of a permit, or `None` if the attempt has to take the lock.
    #[inline]
    pub(super) fn admit(&self) -> Option<u64> {
        let admit = |word: u64| {
            let has_room = word & MOST_COUNTED < (word & ALLOWANCE) >> COUNT_BITS;
            let is_sample = (word >> NUMBER_SHIFT) % SAMPLE_ONE_IN == 0;
            (has_room && !is_sample).then(|| word.wrapping_add((1 << NUMBER_SHIFT) + 1))
        };
        let before = self.0.fetch_update(AcqRel, Acquire, admit).ok()?;
        Some((before >> NUMBER_SHIFT) + 1)
    }

    /// Takes a permit back, unless that has to be done under the lock.
    #[inline]
    pub(super) fn release(&self) -> bool {
        let release = |word: u64| (word & ALLOWANCE != 0).then(|| word - 1);
        self.0.fetch_update(AcqRel, Acquire, release).is_ok()
    }

    #[cfg(all(test, retry_loom))]
    pub(super) fn is_open(&self) -> bool {
        self.0.load(Acquire) != 0
    }

    /// Only the holder of the lock may call this. It gives the counts, if the word was open.
    #[inline]
    pub(super) fn close(&self) -> Option<Counts> {
        // Nobody else opens it, so a word that is closed stays so.
        if self.0.load(Acquire) == 0 {
            return None;
        }
        let word = self.0.swap(0, AcqRel);
        Some(Counts {
            permits: word >> NUMBER_SHIFT,
            in_flight: (word & MOST_COUNTED) as usize,
        })
    }

    /// Only the holder of the lock may call this. It stays closed if the load is not low enough.
    pub(super) fn open(&self, Counts { permits, in_flight }: Counts, limit: usize) {
        let allowance = ((limit / CALM_BELOW_ONE_IN) as u64).min(MOST_COUNTED);
        let in_flight = in_flight as u64;
        if in_flight < allowance {
            self.0.store(
                permits << NUMBER_SHIFT | allowance << COUNT_BITS | in_flight,
                Release,
            );
        }
    }
}
