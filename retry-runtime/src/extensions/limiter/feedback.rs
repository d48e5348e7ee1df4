//! What an attempt tells a limiter, before it starts and once it has ended.

use std::time::Duration;

use crate::engine::time::clock::Deadline;

/// The concurrency with which an adaptive limiter begins.
pub(super) const FIRST_LIMIT: usize = 20;

/// How things stood when an attempt started.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    /// Attempts are numbered in the order in which they start.
    pub(super) number: u64,
    /// The attempts in flight, with this one.
    pub(super) load: u32,
    /// Whether it took the place of an attempt that the service had accepted.
    pub(super) follows_success: bool,
}

impl Stamp {
    pub(super) fn new(number: u64, in_flight: usize, follows_success: bool) -> Self {
        Self {
            number,
            load: u32::try_from(in_flight).unwrap_or(u32::MAX),
            follows_success,
        }
    }
}

/// The time that an attempt has, and the address that stands for its function.
#[derive(Clone, Copy, Default)]
pub(super) struct Bounds {
    pub(super) deadline: Option<Deadline>,
    /// The one that the attempt cannot outlast. If that is another, it may queue for as long as
    /// its timeout.
    pub(super) binding_deadline: Option<Deadline>,
    pub(super) timeout: Option<Duration>,
    pub(super) function: usize,
    pub(super) priority: i32,
    pub(super) is_retry: bool,
    pub(super) is_hedge: bool,
    pub(super) max_hint: Duration,
    pub(super) clamps_long_hint: bool,
}

/// An attempt that has ended.
pub(super) struct Ended {
    pub(super) stamp: Stamp,
    pub(super) feedback: Feedback,
    pub(super) hint: Option<Duration>,
    pub(super) took: Duration,
    pub(super) timeout: Option<Duration>,
    pub(super) is_retry: bool,
    pub(super) has_queued: bool,
}

/// How an attempt has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Feedback {
    /// It never ran, so it pays no rate.
    Unused,
    Nothing,
    Dropped,
    /// A deadline left it too little time, which is no sign of overload.
    CutShort,
    Succeeded,
    /// It failed, but not for want of capacity.
    RoomToSpare,
    Overloaded,
    /// Overload too, of a row or a lock.
    Contended,
    /// Overload too, by a quota.
    RateLimited,
    /// Overload too, and the service may still be working on it.
    TimedOut,
}
