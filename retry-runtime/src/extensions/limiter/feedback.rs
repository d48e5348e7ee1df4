//! What an attempt tells a limiter, before it starts and once it has ended.

use std::time::Duration;

use crate::engine::time::clock::Deadline;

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
    Paced,
    /// Overload too, and the service may still be working on it.
    TimedOut,
}
