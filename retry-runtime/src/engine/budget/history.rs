//! Counts over the window and, more coarsely, over a much longer past, for calls that outlast the
//! window.

use crate::engine::window::{BUCKETS, Slice, Tally};

/// Each level's buckets are as wide as the whole of the level below. Six reach back 121 days from a
/// window of 10 s.
const LEVELS: usize = 6;
const BITS_PER_LEVEL: u32 = BUCKETS.ilog2();

#[derive(Default)]
pub(super) struct PastCounts([Tally; LEVELS]);

/// A stretch of time that ends now, in whole buckets of one level.
#[derive(Clone, Copy)]
pub(super) struct Span {
    now: Slice,
    level: usize,
    /// In buckets of that level, up to and including the one that holds `now`.
    length: u32,
}

fn coarsened(slice: Slice, level: usize) -> Slice {
    Slice(slice.0 >> (level as u32 * BITS_PER_LEVEL))
}

/// How many of a level's buckets lie between the two.
fn age(earlier: Slice, now: Slice, level: usize) -> u64 {
    coarsened(now, level)
        .0
        .wrapping_sub(coarsened(earlier, level).0)
}

impl Span {
    /// The window, or if `start` is before it, the time since then. A start that is out of reach
    /// counts for nothing: it was read from another clock, or for another window.
    pub(super) fn reaching(start: Slice, now: Slice) -> Self {
        match (0..LEVELS).find(|level| age(start, now, *level) < BUCKETS as u64) {
            Some(level @ 1..) => Self {
                now,
                level,
                length: age(start, now, level) as u32 + 1,
            },
            _ => Self {
                now,
                level: 0,
                length: BUCKETS as u32,
            },
        }
    }

    pub(super) fn contains(self, slice: Slice) -> bool {
        age(slice, self.now, self.level) < u64::from(self.length)
    }
}

impl PastCounts {
    /// Adds to `slice`, which may be earlier than `now`.
    pub(super) fn add(&self, slice: Slice, count: u32, now: Slice) {
        for (level, tally) in self.0.iter().enumerate() {
            if age(slice, now, level) < BUCKETS as u64 {
                tally.add(coarsened(slice, level), count);
            }
        }
    }

    pub(super) fn sum(&self, span: Span) -> u64 {
        self.0[span.level].sum_of_last(span.length, coarsened(span.now, span.level))
    }
}
