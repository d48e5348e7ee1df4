//! How much time an attempt needs, by what the last ones of its function took.

use std::time::Duration;

use super::feedback::Bounds;
use crate::engine::time::clock::Moment;

const KEPT: usize = 16;
/// Fewer may be mere outliers.
const FEWEST: usize = 3;

/// By function, since an upload and a look-up may share a quota.
pub(super) struct Latencies(Vec<Samples>);

struct Samples {
    function: usize,
    nanos: [u64; KEPT],
    count: usize,
    latest: Moment,
}

impl Latencies {
    pub(super) fn new() -> Self {
        Self(Vec::with_capacity(1))
    }

    pub(super) fn add(&mut self, bounds: &Bounds, took: Duration, now: Moment) {
        let Some(deadline) = bounds.deadline else {
            return;
        };
        let at = self
            .0
            .iter()
            .position(|samples| samples.function == bounds.function)
            .unwrap_or_else(|| {
                self.0.push(Samples {
                    function: bounds.function,
                    nanos: [0; KEPT],
                    count: 0,
                    latest: now,
                });
                self.0.len() - 1
            });
        let samples = &mut self.0[at];
        if samples.are_stale(deadline.length().saturating_add(took), now) {
            samples.count = 0;
        }
        samples.nanos[samples.count % KEPT] = u64::try_from(took.as_nanos()).unwrap_or(u64::MAX);
        (samples.count, samples.latest) = (samples.count.saturating_add(1), now);
    }

    /// The least time left with which a waiter is worth admitting. It leaves a call half of its
    /// usual spare time to wait in, however widely the latency scatters.
    pub(super) fn needed(
        &self,
        bounds: &Bounds,
        whole_deadline: Duration,
        now: Moment,
    ) -> Duration {
        let is_usable =
            |samples: &&Samples| samples.count >= FEWEST && !samples.are_stale(whole_deadline, now);
        let Some(samples) = self
            .0
            .iter()
            .find(|samples| samples.function == bounds.function)
            .filter(is_usable)
        else {
            return Duration::ZERO;
        };
        let (mut nanos, count) = (samples.nanos, samples.count.min(KEPT));
        let mut at_rank = |rank| Duration::from_nanos(*nanos[..count].select_nth_unstable(rank).1);
        let (median, second_longest) = (at_rank(count / 2), at_rank(count - 2));
        (second_longest * 3 / 2)
            .min((median + whole_deadline) / 2)
            .min(bounds.timeout.unwrap_or(Duration::MAX))
    }
}

impl Samples {
    /// Refused calls give no samples, so old ones must not go on refusing them.
    fn are_stale(&self, after: Duration, now: Moment) -> bool {
        now.since(self.latest) > after
    }
}
