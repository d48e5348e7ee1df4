#![cfg_attr(
    not(feature = "std"),
    allow(dead_code, reason = "only `std` has errors with hints")
)]

use core::num::NonZeroU64;
use core::time::Duration;

/// A `Duration` in one word, even as an `Option`, for the values that are copied often: a call's
/// future, the reading of an error, and the plan of a retry. It saturates at 584 years.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    nanos_plus_one: NonZeroU64,
}

impl Span {
    pub(crate) const ZERO: Self = Self::from_nanos(0);
    pub(crate) const MAX: Self = Self::from_nanos(u64::MAX);

    #[inline]
    pub(crate) fn new(duration: Duration) -> Self {
        Self::from_nanos(saturating_nanos(duration))
    }

    #[inline]
    pub(crate) const fn from_nanos(nanos: u64) -> Self {
        Self {
            nanos_plus_one: NonZeroU64::MIN.saturating_add(nanos),
        }
    }

    #[inline]
    pub(crate) fn plus(self, more: Self) -> Self {
        Self {
            nanos_plus_one: self.nanos_plus_one.saturating_add(more.nanos()),
        }
    }

    #[inline]
    pub(crate) fn minus(self, less: Self) -> Self {
        Self::from_nanos(self.nanos().saturating_sub(less.nanos()))
    }

    #[inline]
    pub(crate) fn nanos(self) -> u64 {
        self.nanos_plus_one.get() - 1
    }

    #[inline]
    pub(crate) fn duration(self) -> Duration {
        if self == Self::MAX {
            Duration::MAX
        } else {
            Duration::from_nanos(self.nanos())
        }
    }
}

impl Default for Span {
    #[inline]
    fn default() -> Self {
        Self::ZERO
    }
}

#[inline]
pub(crate) fn saturating_nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}
