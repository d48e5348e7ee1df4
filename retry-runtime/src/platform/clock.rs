//! The one source of time: the sandbox's clock, else tokio's (which is the system's unless paused), else the system's.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// A point on the monotonic clock, in nanoseconds. Its arithmetic saturates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(u64);

impl Moment {
    /// Far from zero, because a paused tokio clock can stand before the first instant that we read.
    pub(crate) const ORIGIN: Self = Self(1 << 60);
    pub(crate) const LONG_AGO: Self = Self(0);

    pub(crate) fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(saturating_nanos(duration)))
    }

    pub(crate) fn minus(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(saturating_nanos(duration)))
    }

    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    /// As `since`, but a moment in the future was read from a paused clock, and counts as long past.
    pub(crate) fn age_of(self, earlier: Self) -> Duration {
        if earlier > self { Duration::MAX } else { self.since(earlier) }
    }

    #[inline]
    pub(crate) fn nanos(self) -> u64 {
        self.0
    }

    pub(crate) fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    fn at(instant: Instant) -> Self {
        static FIRST_READ: LazyLock<Instant> = LazyLock::new(Instant::now);
        match instant.checked_duration_since(*FIRST_READ) {
            Some(after) => Self::ORIGIN.plus(after),
            None => Self(Self::ORIGIN.0.saturating_sub(saturating_nanos(*FIRST_READ - instant))),
        }
    }
}

fn saturating_nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

/// Ordered by its end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Deadline {
    pub(crate) end: Moment,
    start: Moment,
}

impl Deadline {
    pub(crate) fn after(length: Duration) -> Self {
        let start = now();
        Self { end: start.plus(length), start }
    }

    pub(crate) fn later_by(self, delay: Duration) -> Self {
        Self { end: self.end.plus(delay), start: self.start.plus(delay) }
    }

    pub(crate) fn length(self) -> Duration {
        self.end.since(self.start)
    }
}

#[inline]
pub(crate) fn sooner(a: Option<Deadline>, b: Option<Deadline>) -> Option<Deadline> {
    a.zip(b).map_or(a.or(b), |(a, b)| Some(a.min(b)))
}

pub(crate) fn now() -> Moment {
    #[cfg(feature = "testing")]
    if let Some(sandbox) = super::sandbox::current() {
        return sandbox.now();
    }
    executor_now()
}

pub(super) fn executor_now() -> Moment {
    Moment::at(executor_instant())
}

fn executor_instant() -> Instant {
    // Once any test has paused its clock, tokio panics here on a thread that is dropping its locals.
    #[cfg(feature = "tokio")]
    return std::panic::catch_unwind(tokio::time::Instant::now).map_or_else(|_| Instant::now(), Into::into);
    #[cfg(not(feature = "tokio"))]
    Instant::now()
}

/// A number that changes with each tick of the system's coarse clock: every 1 to 16 ms. A quarter of the cost of [`now`].
#[inline]
pub(crate) fn tick() -> u64 {
    coarsetime::Instant::now_without_cache_update().as_ticks()
}

/// Whether [`now`] follows the system's clock. A sandbox's, or a paused one of tokio's, can jump by hours in one tick.
pub(crate) fn is_real() -> bool {
    let (before, instant, after) = (Instant::now(), executor_instant(), Instant::now());
    (before..=after).contains(&instant) && !super::in_sandbox()
}
