//! What the grammar needs from the crate that compiles it.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Backoff {
    Exponential,
    Constant,
    Linear,
    Fibonacci,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Jitter {
    None,
    Full,
    Equal,
    Decorrelated,
    Spread(f64, f64),
}

impl Jitter {
    pub(super) fn spread(below: f64, above: f64) -> Self {
        Self::Spread(below, above)
    }
}

/// Those are for settings files. Their parser would slow every build.
pub(super) fn clock_or_iso_duration(_: &str) -> Option<Duration> {
    None
}
