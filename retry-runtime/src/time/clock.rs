//! The one source of time: the sandbox's clock, else the host's.

use std::time::Duration;

use super::host;

/// A point on the monotonic clock, in nanoseconds. Its arithmetic saturates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(u64);

impl Moment {
    /// Far from zero, because a paused tokio clock can stand before the first instant that we read.
    pub(crate) const ORIGIN: Self = Self(1 << 60);
    pub(crate) const LONG_AGO: Self = Self(0);

    #[inline]
    pub(crate) fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(saturating_nanos(duration)))
    }

    #[inline]
    pub(crate) fn minus(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(saturating_nanos(duration)))
    }

    #[inline]
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    /// As `since`, but a moment in the future was read from a paused clock, and counts as long past.
    pub(crate) fn age_of(self, earlier: Self) -> Duration {
        if earlier > self { Duration::MAX } else { self.since(earlier) }
    }

    #[inline]
    pub(crate) fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    #[inline]
    pub(crate) fn nanos(self) -> u64 {
        self.0
    }
}

#[inline]
fn saturating_nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

/// Ordered by its end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Deadline {
    pub(crate) end: Moment,
    pub(crate) start: Moment,
    /// Another process chose it, so running out of it says nothing of a service.
    pub(crate) is_from_outside: bool,
}

impl Deadline {
    #[inline]
    pub(crate) fn after(length: Duration) -> Self {
        let start = now();
        Self { end: start.plus(length), start, is_from_outside: false }
    }

    pub(crate) fn given_by_caller(length: Duration) -> Self {
        Self { is_from_outside: true, ..Self::after(length) }
    }

    pub(crate) fn later_by(self, delay: Duration) -> Self {
        Self { end: self.end.plus(delay), start: self.start.plus(delay), ..self }
    }

    pub(crate) fn length(self) -> Duration {
        self.end.since(self.start)
    }
}

#[inline]
pub(crate) fn sooner<Time: Copy + Ord>(a: Option<Time>, b: Option<Time>) -> Option<Time> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.min(b)),
        (None, only) | (only, None) => only,
    }
}

#[inline]
pub(crate) fn now() -> Moment {
    #[cfg(feature = "testing")]
    if let Some(sandbox) = super::sandbox::current() {
        return sandbox.now();
    }
    host::now()
}

/// Whether [`now`] follows real time. A sandbox's clock, or a paused one of tokio's, can jump by hours between two calls.
pub(crate) fn is_real() -> bool {
    !super::in_sandbox() && host::is_real_time()
}
