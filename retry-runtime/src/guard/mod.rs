//! What protects a service from its callers. Guards know nothing of each other; they meet in `call`.

pub(crate) mod breaker;
pub(crate) mod budget;
pub(crate) mod hedging;
mod key;
pub(crate) mod limiter;
mod named;
pub(crate) mod window;

pub(crate) use key::Key;

/// What an attempt tells a breaker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// A success, a permanent error, a conflict, or a value that `until` rejected.
    Answered,
    Failed,
    /// The service said that the caller is too fast.
    Paced,
    /// It says nothing about the service: it was dropped, had too little time, or never got there.
    Abandoned,
    /// A probe held the slot that a call which it had spawned needed.
    Crowded,
}
