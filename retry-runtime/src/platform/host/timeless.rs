//! WebAssembly without the feature `js`, where `std` has no clock. Only a function with `sleep` and `seed` can wait here,
//! as in `no_std`, so every function gets a warning. Nothing panics.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use crate::platform::clock::Moment;
use crate::platform::timer::{Timer, yield_once};

pub(crate) fn now() -> Moment {
    Moment::ORIGIN
}

pub(crate) fn is_real_time() -> bool {
    false
}

pub(crate) fn date() -> SystemTime {
    SystemTime::UNIX_EPOCH
}

pub(crate) fn random() -> u64 {
    RandomState::new().hash_one(())
}

pub(crate) fn timer(_: Duration) -> Timer {
    pause()
}

pub(crate) fn pause() -> Timer {
    Box::pin(yield_once())
}

pub(crate) fn block(_: Duration) {}

pub(crate) fn park(most: Duration) -> Duration {
    most
}
