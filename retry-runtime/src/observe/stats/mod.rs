//! The figures of each function. What reads and prints them is `#[inline]`, so that only a program that does so compiles it.

mod counters;
pub(crate) mod snapshot;
mod table;

use std::sync::Arc;

pub(super) use counters::Counters;
use snapshot::{FailedAttempt, FunctionStats, Snapshot};

use super::guards::{BreakerStats, LimiterStats};
use super::{Event, Function};
use crate::sync::ByName;

static FUNCTIONS: ByName<Arc<Counters>> = ByName::new();

pub(super) fn record(function: &'static Function, event: &Event) {
    let create = || Arc::new(Counters::new(function.name()));
    function.counters.get_or_init(|| FUNCTIONS.get_or_create(function.name(), create)).record(event);
}

#[inline]
pub(crate) fn functions() -> Vec<FunctionStats> {
    FUNCTIONS.all().iter().map(|counters| counters.read()).collect()
}
