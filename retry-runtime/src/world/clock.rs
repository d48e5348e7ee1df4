//! The one source of time: the sandbox's clock, else tokio's (which is the system's unless paused), else the system's.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// A point on the monotonic clock, in nanoseconds. Its arithmetic saturates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(u64);

impl Moment {
    /// Far from zero, because a paused tokio clock can stand before the first instant that we read.
    pub(crate) const ORIGIN: Self = Self(1 << 60);
    #[cfg(test)]
    pub(crate) const LONG_AGO: Self = Self(0);

    pub(crate) fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(saturating_nanos(duration)))
    }

    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    #[inline]
    pub(crate) fn nanos(self) -> u64 {
        self.0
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

/// The earlier of two optional limits.
pub(crate) fn sooner(a: Option<Moment>, b: Option<Moment>) -> Option<Moment> {
    a.into_iter().chain(b).min()
}

pub(crate) fn now() -> Moment {
    #[cfg(feature = "testing")]
    if let Some(sandbox) = super::sandbox::current() {
        return sandbox.now();
    }
    Moment::at(runtime_instant())
}

fn runtime_instant() -> Instant {
    #[cfg(feature = "tokio")]
    return tokio::time::Instant::now().into_std();
    #[cfg(not(feature = "tokio"))]
    Instant::now()
}

thread_local! {
    /// A tick of the coarse clock, and a reading of the precise one taken during it.
    static LAST_READING: Cell<(u64, Moment)> = const { Cell::new((u64::MAX, Moment::ORIGIN)) };
}

/// The time, up to one tick of the system's coarse clock (1 to 16 ms) ago. A quarter of the cost of [`now`].
#[inline]
pub(crate) fn recent() -> Moment {
    if super::in_sandbox() {
        return now();
    }
    let tick = coarsetime::Instant::now_without_cache_update().as_ticks();
    match LAST_READING.get() {
        (last_tick, reading) if last_tick == tick => reading,
        _ => refresh(tick),
    }
}

#[cold]
fn refresh(tick: u64) -> Moment {
    let (before, instant, after) = (Instant::now(), runtime_instant(), Instant::now());
    let reading = Moment::at(instant);
    // A paused tokio clock can jump by hours within one tick, so its readings are not kept.
    if (before..=after).contains(&instant) {
        LAST_READING.set((tick, reading));
    }
    reading
}
