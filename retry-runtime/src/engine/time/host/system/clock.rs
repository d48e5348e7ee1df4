//! The system's clock, or tokio's where a test can pause that.

use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use crate::engine::time::moment::Moment;

static FIRST_READ: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Whether this build's tokio has the feature `test-util`, and with that a function `pause`. If it
/// has, the glob shadows the constant with that function, whose size is zero.
#[cfg(feature = "tokio")]
#[allow(
    unused_imports,
    dead_code,
    non_upper_case_globals,
    clippy::wildcard_imports
)]
pub(super) const CAN_BE_PAUSED: bool = {
    const pause: u8 = 0;
    {
        use tokio::time::*;
        size_of_val(&pause) == 0
    }
};

pub(crate) fn now() -> Moment {
    let instant = executor_instant();
    match instant.checked_duration_since(*FIRST_READ) {
        Some(after) => Moment::ORIGIN.plus(after),
        None => Moment::ORIGIN.minus(*FIRST_READ - instant),
    }
}

#[inline]
fn executor_instant() -> Instant {
    // Once any test has paused its clock, tokio panics here on a thread that is dropping its
    // locals.
    #[cfg(feature = "tokio")]
    if CAN_BE_PAUSED {
        if let Ok(instant) = std::panic::catch_unwind(tokio::time::Instant::now) {
            return instant.into();
        }
    }
    Instant::now()
}

/// Whether [`now`] follows the system's clock, and not a paused one of tokio's.
pub(crate) fn is_real_time() -> bool {
    let before = Instant::now();
    let instant = executor_instant();
    (before..=Instant::now()).contains(&instant)
}

pub(crate) fn date() -> SystemTime {
    SystemTime::now()
}

/// `None` if the system's clock cannot express it.
#[cfg(feature = "tokio")]
pub(super) fn instant_of(moment: Moment) -> Option<tokio::time::Instant> {
    let instant = if moment < Moment::ORIGIN {
        FIRST_READ.checked_sub(Moment::ORIGIN.since(moment))
    } else {
        FIRST_READ.checked_add(moment.since(Moment::ORIGIN))
    };
    instant.map(Into::into)
}
