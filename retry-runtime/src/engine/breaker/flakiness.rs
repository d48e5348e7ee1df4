//! How many failures in a row a default breaker takes for an outage.

use crate::engine::time::clock::Moment;

const SHORTEST_RUN: u32 = 5;
const LONGEST_RUN: u32 = 50;
/// A run this unlikely is no chance. At a thousand runs a second, a false alarm then takes days.
const NO_CHANCE: f64 = 1e-9;
/// The counts are halved here, so that they follow the service.
const MOST_RUNS: u32 = 256;

/// After this many successes in a row, the service is no longer flaky.
pub(super) const LONG_HEALTH: u64 = 200;

/// The recent runs of failures that ended in a success.
#[derive(Clone, Copy)]
pub(super) struct Flakiness {
    runs: u32,
    failures: u32,
    successes_since: u64,
    pub(super) last_run: Moment,
}

impl Flakiness {
    pub(super) fn with_run(known: Option<Self>, length: u32, now: Moment) -> Self {
        let (runs, failures) = known.map_or((0, 0), |known| (known.runs, known.failures));
        let (runs, failures) = (runs + 1, failures + length.min(LONGEST_RUN));
        let divisor = if runs < MOST_RUNS { 1 } else { 2 };
        Self {
            runs: runs / divisor,
            failures: failures / divisor,
            successes_since: 0,
            last_run: now,
        }
    }

    /// `None` once it is forgotten.
    pub(super) fn with_successes(self, successes: u64) -> Option<Self> {
        let successes_since = self.successes_since + successes;
        (successes_since < LONG_HEALTH).then_some(Self {
            successes_since,
            ..self
        })
    }

    pub(super) fn is_outage(known: Option<Self>, failures_in_a_row: u32) -> bool {
        // One run is an incident; it takes two to make a service flaky.
        let is_chance =
            |known: Self| known.runs > 1 && known.chance_of(failures_in_a_row) >= NO_CHANCE;
        failures_in_a_row >= LONGEST_RUN
            || (failures_in_a_row >= SHORTEST_RUN && !known.is_some_and(is_chance))
    }

    fn chance_of(self, run: u32) -> f64 {
        // The chance that a failure is followed by another. The constants keep a few short runs
        // from making it look small.
        let of_another = f64::from(self.failures - self.runs + 2) / f64::from(self.failures + 4);
        of_another.powf(run.into())
    }
}
