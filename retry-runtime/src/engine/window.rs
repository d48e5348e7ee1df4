//! Counts over a rolling window, in constant memory.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::engine::policy::{MILLION, nanos};
use crate::engine::sync::modelled::AtomicU64;
use crate::engine::time::clock::Moment;

/// A count ages out after between 15/16 and all of the window.
pub(crate) const BUCKETS: usize = 16;

pub(crate) const SHORTEST: Duration = Duration::from_millis(1);

/// Numbers the sixteenths of a window. Another window gives other numbers, so changing it forgets
/// the old counts.
#[derive(Clone, Copy)]
pub(crate) struct Slice(pub(crate) u64);

impl Slice {
    pub(crate) fn width(window: Duration) -> u64 {
        nanos(window.max(SHORTEST)) / BUCKETS as u64
    }

    pub(crate) fn at(now: Moment, width: u64) -> Self {
        Self(now.nanos() / width.max(1))
    }

    /// The low half of the number above a count.
    pub(crate) fn pack(self, count: u32) -> u64 {
        (self.0 << 32) | u64::from(count)
    }

    /// The slice and the count of a packed word, which is taken to be no later than this slice.
    pub(crate) fn unpack(self, word: u64) -> (Self, u32) {
        let age = (self.0 as u32).wrapping_sub((word >> 32) as u32);
        (Self(self.0.wrapping_sub(age.into())), word as u32)
    }

    /// The count of a packed word, if it belongs to the last `slices` up to this one; else 0.
    fn count_within(self, slices: u32, word: u64) -> u32 {
        let (earlier, count) = self.unpack(word);
        if self.0.wrapping_sub(earlier.0) < u64::from(slices) {
            count
        } else {
            0
        }
    }
}

/// Counts by slice. Any thread may add and read, without a lock.
pub(crate) struct Tally {
    buckets: [AtomicU64; BUCKETS],
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            buckets: std::array::from_fn(|_| AtomicU64::new(0)),
        }
    }
}

impl Tally {
    pub(crate) fn add(&self, slice: Slice, count: u32) {
        let added = |word| Some(slice.pack(slice.count_within(1, word).saturating_add(count)));
        let _ =
            self.buckets[(slice.0 % BUCKETS as u64) as usize].fetch_update(Relaxed, Relaxed, added);
    }

    /// The total of the window that ends with `slice`.
    pub(crate) fn sum(&self, slice: Slice) -> u64 {
        self.sum_of_last(BUCKETS as u32, slice)
    }

    pub(crate) fn sum_of_last(&self, slices: u32, last: Slice) -> u64 {
        self.buckets
            .iter()
            .map(|word| u64::from(last.count_within(slices, word.load(Relaxed))))
            .sum()
    }
}

/// Whether `part / whole` is at least `millionths`, compared in integers.
pub(crate) fn reaches(part: u64, whole: u64, millionths: u32) -> bool {
    u128::from(part) * u128::from(MILLION) >= u128::from(whole) * u128::from(millionths)
}

/// Keeps a duration setting of a breaker or a budget between 1 ms and 30 days.
pub(crate) const fn clamp(duration: Duration) -> Duration {
    if nanos(duration) < nanos(SHORTEST) {
        SHORTEST
    } else {
        Duration::from_nanos(nanos(duration))
    }
}
