//! What a breaker gives an attempt, and what it gets back.

use std::num::NonZeroU32;

use crate::engine::time::clock::Moment;

/// Lets one attempt run.
#[derive(Clone, Copy)]
pub(super) struct Permit {
    /// The summary of the circuit that admitted it. The result of an earlier generation is stale.
    pub(super) stamp: u64,
    /// The number of its slot, if it is a probe and has yet to end.
    pub(super) probe: Option<NonZeroU32>,
    /// It is only known if the breaker looks for slow calls.
    pub(super) started: Option<Moment>,
    /// Whether it has yet to end. An attempt inside a probe needs none of its own.
    pub(super) is_held: bool,
    /// Whether the changes that its attempt causes are logged.
    pub(super) is_logged: bool,
}

impl Default for Permit {
    #[inline]
    fn default() -> Self {
        Self {
            stamp: 0,
            probe: None,
            started: None,
            is_held: false,
            is_logged: true,
        }
    }
}

/// How an attempt counts for a breaker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// A success, a permanent error, a conflict, or a value that `until` rejected.
    Answered,
    Failed,
    /// The service said that the caller is too fast.
    RateLimited,
    /// It says nothing about the service: it was dropped, had too little time, or never got there.
    Abandoned,
    /// A probe held the slot that a call which it had spawned needed.
    Crowded,
}
