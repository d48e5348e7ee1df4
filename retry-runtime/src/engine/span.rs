#![cfg_attr(
    not(feature = "std"),
    allow(dead_code, reason = "only `std` has errors with hints")
)]

use core::num::NonZeroU64;
use core::time::Duration;

/// A `Duration` in one word, even as an `Option`, for the values that are copied often: a call's
/// future, and the reading of an error. It saturates at 584 years.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    nanos_plus_one: NonZeroU64,
}

impl Span {
    #[inline]
    pub(crate) fn new(duration: Duration) -> Self {
        Self {
            nanos_plus_one: NonZeroU64::MIN.saturating_add(saturating_nanos(duration)),
        }
    }

    #[inline]
    pub(crate) fn nanos(self) -> u64 {
        self.nanos_plus_one.get() - 1
    }

    #[inline]
    pub(crate) fn duration(self) -> Duration {
        if self.nanos_plus_one == NonZeroU64::MAX {
            Duration::MAX
        } else {
            Duration::from_nanos(self.nanos())
        }
    }
}

#[inline]
pub(crate) fn saturating_nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}
