//! Serializes durations and times as seconds.

use std::time::{Duration, SystemTime};

use serde::Serializer;

pub(crate) trait Seconds {
    fn seconds(&self) -> impl serde::Serialize;
}

impl Seconds for Duration {
    fn seconds(&self) -> impl serde::Serialize {
        self.as_secs_f64()
    }
}

impl Seconds for Option<Duration> {
    fn seconds(&self) -> impl serde::Serialize {
        self.as_ref().map(Duration::as_secs_f64)
    }
}

pub(crate) fn of<S: Serializer>(duration: &impl Seconds, serializer: S) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&duration.seconds(), serializer)
}

pub(crate) fn since_1970<S: Serializer>(
    time: &SystemTime,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    of(
        &time
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default(),
        serializer,
    )
}
