//! Stands in for `log.rs` without the `tracing` feature.

use std::time::Duration;

use super::publish::{Ending, Scene};
use crate::BreakerState;

pub(super) fn retry(_: &Scene<'_>, _: u32, _: u32, _: Duration) {}

pub(super) fn end(_: &Scene<'_>, _: &Ending) {}

pub(super) fn breaker(_: &str, _: BreakerState) {}

pub(crate) fn version_mismatch(_: &str) {}

#[cfg(feature = "chaos")]
pub(crate) fn not_injected(_: &str) {}
