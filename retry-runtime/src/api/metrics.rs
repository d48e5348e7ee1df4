//! Reports to the recorder of the `metrics` crate, under Prometheus' naming conventions.
//!
//! Every name starts with `retry_`. The [guide](crate::guide::watching#metrics) lists them with
//! their labels. A breaker's key and an error's text are never labels.
//!
//! ```
//! // Install your exporter first, such as `metrics-exporter-prometheus`.
//! retry_runtime::metrics::install();
//! ```

use crate::engine::breaker::Breaker;
use crate::extensions::limiter::Limiter;
use crate::extensions::metrics;

/// Starts reporting. Call it after installing the recorder, so that the recorder gets the
/// descriptions too.
///
/// ```
/// retry_runtime::metrics::install();
/// ```
pub fn install() {
    metrics::install();
    for breaker in Breaker::all() {
        metrics::record_breaker(&breaker);
    }
    for limiter in Limiter::all() {
        limiter.report();
    }
}
