//! Durations and shares, as the integers that settings are kept in.

use core::time::Duration;

/// Every duration setting stops here, which keeps all arithmetic on them inside a `u64` of
/// nanoseconds.
pub(crate) const LONGEST: Duration = Duration::from_secs(30 * 24 * 60 * 60);
pub(crate) const MILLION: u32 = 1_000_000;

pub(crate) const fn nanos(duration: Duration) -> u64 {
    if duration.as_secs() >= LONGEST.as_secs() {
        LONGEST.as_nanos() as u64
    } else {
        duration.as_nanos() as u64
    }
}

/// Rounds to millionths within `0..=most`. NaN gives 0.
pub(crate) const fn millionths(fraction: f64, most: u32) -> u32 {
    let rounded = (fraction * MILLION as f64 + 0.5) as u32;
    if rounded > most { most } else { rounded }
}
