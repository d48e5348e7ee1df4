//! What a breaker gives an attempt, and what it gets back.

use crate::engine::time::clock::Moment;

/// Lets one attempt run.
#[derive(Clone, Copy, Default)]
pub(super) struct Permit {
    /// The summary of the circuit that admitted it. The result of an earlier generation is stale.
    pub(super) stamp: u64,
    /// The number of its slot, if it is a probe.
    pub(super) probe: Option<u64>,
    /// It is only known if the breaker looks for slow calls.
    pub(super) started: Option<Moment>,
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
