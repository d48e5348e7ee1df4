//! Counts over a rolling window, in constant memory.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::policy::nanos;
use crate::world::clock::Moment;
use crate::world::sync::modelled::AtomicU64;

/// A count ages out after between 15/16 and all of the window.
const BUCKETS: usize = 16;

pub(crate) const SHORTEST: Duration = Duration::from_millis(1);

/// Numbers the sixteenths of a window. Another window gives other numbers, so changing it forgets the old counts.
#[derive(Clone, Copy)]
pub(crate) struct Slice(pub(crate) u64);

impl Slice {
    pub(crate) fn width(window: Duration) -> u64 {
        nanos(window.max(SHORTEST)) / BUCKETS as u64
    }

    #[inline]
    pub(crate) fn at(now: Moment, width: u64) -> Self {
        Self(now.nanos() / width.max(1))
    }
}

/// Has one writer at a time, which lets `add` do without a read-modify-write. Anyone may read.
pub(crate) struct Tally {
    /// The low half of a slice's number above its count.
    buckets: [AtomicU64; BUCKETS],
}

impl Default for Tally {
    fn default() -> Self {
        Self { buckets: std::array::from_fn(|_| AtomicU64::new(0)) }
    }
}

impl Tally {
    #[inline]
    pub(crate) fn add(&self, slice: Slice) {
        let bucket = &self.buckets[(slice.0 % BUCKETS as u64) as usize];
        let (stamp, count) = unpack(bucket.load(Relaxed));
        let count = if stamp == slice.0 as u32 { count.saturating_add(1) } else { 1 };
        bucket.store((slice.0 << 32) | u64::from(count), Relaxed);
    }

    /// The total of the window that ends with `slice`.
    pub(crate) fn sum(&self, slice: Slice) -> u64 {
        let buckets = self.buckets.iter().map(|bucket| unpack(bucket.load(Relaxed)));
        let live = buckets.filter(|(stamp, _)| (slice.0 as u32).wrapping_sub(*stamp) < BUCKETS as u32);
        live.map(|(_, count)| u64::from(count)).sum()
    }
}

#[inline]
fn unpack(bucket: u64) -> (u32, u32) {
    ((bucket >> 32) as u32, bucket as u32)
}

/// Whether `part / whole` is at least `millionths`, compared in integers.
pub(crate) fn reaches(part: u64, whole: u64, millionths: u32) -> bool {
    u128::from(part) * u128::from(crate::policy::MILLION) >= u128::from(whole) * u128::from(millionths)
}

/// Keeps a duration setting of a breaker or a budget between 1 ms and 30 days.
pub(crate) const fn clamp(duration: Duration) -> Duration {
    if nanos(duration) < nanos(SHORTEST) { SHORTEST } else { Duration::from_nanos(nanos(duration)) }
}
