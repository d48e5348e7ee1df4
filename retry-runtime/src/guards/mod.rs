//! What protects a service from its callers. Guards know nothing of each other; they meet in `call`.

pub(crate) mod breaker;
pub(crate) mod budget;
pub(crate) mod window;

/// What an attempt tells the guards.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// A success, a permanent error, or a value that `until` rejected.
    Answered,
    Failed,
    /// It ended without a result.
    Abandoned,
}
