//! Stands in for `log.rs` without the `tracing` feature.

use std::time::Duration;

use super::guards::BreakerState;
use super::publish::{Ending, HedgeOutcome, Subject};

pub(super) fn retry(_: &Subject<'_>, _: u32, _: Option<u32>, _: Duration, _: bool) {}

pub(super) fn end(_: &Subject<'_>, _: &Ending) {}

pub(super) fn hedge(_: &str, _: HedgeOutcome, _: Option<&str>, _: u32, _: Duration) {}

pub(crate) fn breaker(_: &str, _: BreakerState) {}

pub(crate) fn too_many_keys(_: &str, _: usize) {}

pub(crate) fn too_many_limiter_keys(_: &str, _: usize) {}

pub(crate) fn limited(_: &str, _: usize, _: usize, _: u64) {}

pub(crate) fn paused(_: &str, _: Duration) {}

#[cfg(feature = "catalog")]
pub(crate) fn unmatched(_: &str) {}

pub(crate) fn version_mismatch(_: &str) {}

#[cfg(feature = "chaos")]
pub(crate) fn not_injected(_: &str) {}
