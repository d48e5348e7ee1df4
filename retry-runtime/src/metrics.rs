//! Reports to the recorder of the `metrics` crate, under Prometheus' naming conventions.
//!
//! Every name starts with `retry_`. The [guide](crate::guide::watching#metrics) lists them with their labels. A breaker's key and an error's
//! text are never labels.
//!
//! ```
//! // Install your exporter first, such as `metrics-exporter-prometheus`.
//! retry_runtime::metrics::install();
//! ```

use crate::guard::breaker::Breaker;
use crate::guard::limiter::Limiter;
use crate::observe::metrics::{describe, record_breaker};
use crate::watched::Watching;

/// Starts reporting. Call it after installing the recorder, so that the recorder gets the descriptions too.
///
/// ```
/// retry_runtime::metrics::install();
/// ```
pub fn install() {
    describe();
    Watching::Metrics.set(true);
    Breaker::all().iter().for_each(|breaker| record_breaker(&breaker.without_key()));
    Limiter::all().iter().for_each(Limiter::report);
}
