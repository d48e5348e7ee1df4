use std::num::NonZeroU64;
use std::time::Duration;

use crate::engine::span::{Span, saturating_nanos};

/// A point on the monotonic clock, in nanoseconds. Its arithmetic saturates.
///
/// It is never zero, so that an `Option` of it takes no more room in a future.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(NonZeroU64);

impl Moment {
    /// Far from zero, because a paused tokio clock can stand before the first instant that we read.
    pub(crate) const ORIGIN: Self = Self::from_nanos(1 << 60);
    pub(crate) const LONG_AGO: Self = Self(NonZeroU64::MIN);

    #[inline]
    pub(crate) fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(saturating_nanos(duration)))
    }

    #[inline]
    pub(crate) fn plus_span(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.nanos()))
    }

    #[inline]
    pub(crate) fn minus(self, duration: Duration) -> Self {
        Self::from_nanos(self.nanos().saturating_sub(saturating_nanos(duration)))
    }

    #[inline]
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos().saturating_sub(earlier.nanos()))
    }

    #[inline]
    pub(crate) fn span_since(self, earlier: Self) -> Span {
        Span::from_nanos(self.nanos().saturating_sub(earlier.nanos()))
    }

    /// As `since`, but a moment in the future was read from a paused clock, and counts as long
    /// past.
    pub(crate) fn age_of(self, earlier: Self) -> Duration {
        if earlier > self {
            Duration::MAX
        } else {
            self.since(earlier)
        }
    }

    #[inline]
    pub(crate) const fn from_nanos(nanos: u64) -> Self {
        match NonZeroU64::new(nanos) {
            Some(nanos) => Self(nanos),
            None => Self::LONG_AGO,
        }
    }

    #[inline]
    pub(crate) fn nanos(self) -> u64 {
        self.0.get()
    }
}

/// The time that a call has. Deadlines are ordered by their ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Deadline {
    pub(crate) end: Moment,
    pub(crate) start: Moment,
}

impl Deadline {
    #[inline]
    pub(crate) fn new(start: Moment, length: Duration) -> Self {
        Self {
            end: start.plus(length),
            start,
        }
    }

    pub(crate) fn later_by(self, delay: Duration) -> Self {
        Self {
            end: self.end.plus(delay),
            start: self.start.plus(delay),
        }
    }

    pub(crate) fn length(self) -> Duration {
        self.end.since(self.start)
    }
}

/// The earlier of two limits, where `None` is no limit.
#[inline]
pub(crate) fn sooner<Time: Copy + Ord>(a: Option<Time>, b: Option<Time>) -> Option<Time> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.min(b)),
        (None, only) | (only, None) => only,
    }
}
