//! How much time an attempt needs, by what recent ones took.

use std::time::Duration;

/// Moving averages in seconds, weighted as TCP weights its round trips.
#[derive(Default)]
pub(super) struct Latency {
    mean: Option<f64>,
    deviation: f64,
}

impl Latency {
    pub(super) fn add_success(&mut self, took: Duration) {
        let took = took.as_secs_f64();
        let mean = self.mean.get_or_insert(took);
        self.deviation += ((took - *mean).abs() - self.deviation) / 8.0;
        *mean += (took - *mean) / 8.0;
    }

    /// Without these, a service that has slowed down would never be seen to: every waiter would be admitted too late.
    pub(super) fn add_cut_off(&mut self, after: Duration) {
        self.add_success(after.saturating_mul(2).max(Duration::from_secs_f64(self.mean.unwrap_or_default())));
    }

    /// The least time left with which a waiter is worth admitting. The allowance for scatter may take half of what the
    /// call had in all, so that a wide scatter does not refuse everyone who has to wait.
    pub(super) fn needed(&self, whole_deadline: Duration, timeout: Option<Duration>) -> Duration {
        let mean = self.mean.unwrap_or_default();
        let with_scatter = (mean + 4.0 * self.deviation).min(whole_deadline.as_secs_f64() / 2.0);
        Duration::from_secs_f64(with_scatter.max(1.5 * mean)).min(timeout.unwrap_or(Duration::MAX))
    }
}
