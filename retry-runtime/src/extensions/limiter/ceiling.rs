//! The most attempts that a service can work on at once and still answer in time.
//!
//! A service that queues its work never says that it is full. It only gets slower, until everything
//! times out. So a success raises the ceiling, but not past the load at which the latency would come
//! near the timeout, and a timeout lowers it by one.

use std::time::Duration;

use super::feedback::{FIRST_LIMIT, Stamp};

/// How far the latency may go, on the way from the service's own to the timeout.
const HEADROOM: f64 = 0.75;
/// The weight of one attempt in an average.
const WEIGHT: f64 = 1.0 / 32.0;
/// A success shows that the service can take at most this many times the load that it met.
const MOST_GROWTH: f64 = 3.0;
/// What a success adds: the most while nothing times out, and the least once this share does.
const LARGEST_STEP: f64 = 2.0;
const SMALLEST_STEP: f64 = 0.125;
const TIMEOUTS_FOR_SMALLEST_STEP: f64 = 1.0 / 6.0;
/// A service has stalled if the ceiling is at one, and this share of recent attempts timed out.
const TIMEOUTS_OF_A_STALL: f64 = 0.4;
/// The first attempts to end are the quickest, so fewer than these would flatter the throughput.
const SAMPLES_FOR_THROUGHPUT: u32 = 64;

pub(super) struct Ceiling {
    value: f64,
    state: State,
    /// The value at the latest success that started after every timeout.
    before_trouble: f64,
    share_of_timeouts: f64,
    /// How many attempts had started when the latest timed out.
    started_at_timeout: u64,
    /// And when the latest that had queued was dropped.
    started_at_drop: u64,
    /// The number of the latest attempt to succeed with time to spare.
    latest_in_time: u64,
    /// How long the client took to time out by itself. It stands in for the option `timeout`.
    clients_timeout: Option<Duration>,
    latency: Latency,
}

#[derive(Clone, Copy)]
enum State {
    Answering,
    /// Attempts go one at a time, and those up to this number no longer count. The first answer
    /// restores half of the value from before the trouble.
    Stalled {
        after: u64,
    },
}

/// Of successes, in seconds.
#[derive(Default)]
struct Latency {
    samples: u32,
    mean: f64,
    mean_load: f64,
    best_throughput: f64,
    /// What the service takes without a queue.
    own: f64,
}

impl Latency {
    fn add(&mut self, took: f64, load: f64) {
        self.samples = self.samples.saturating_add(1);
        let weight = WEIGHT.max(1.0 / f64::from(self.samples));
        self.mean += (took - self.mean) * weight;
        self.mean_load += (load - self.mean_load) * weight;
        let throughput = if self.samples > SAMPLES_FOR_THROUGHPUT {
            self.mean_load / self.mean
        } else {
            0.0
        };
        // A longer queue cannot halve the throughput. Either the service itself has become slower,
        // or the load lighter, so its own latency is measured anew.
        if throughput < self.best_throughput / 2.0 || self.samples == 1 {
            self.best_throughput = throughput;
            self.own = took;
        }
        self.best_throughput = self.best_throughput.max(throughput);
        self.own = self.own.min(took);
    }

    /// The latency that leaves enough of the timeout to spare.
    fn tolerable(&self, timeout: Option<Duration>) -> f64 {
        timeout.map_or(f64::INFINITY, |timeout| {
            self.own + (timeout.as_secs_f64() - self.own) * HEADROOM
        })
    }
}

impl Ceiling {
    pub(super) fn new(value: f64) -> Self {
        Self {
            value,
            state: State::Answering,
            before_trouble: value,
            share_of_timeouts: 0.0,
            started_at_timeout: 0,
            started_at_drop: 0,
            latest_in_time: 0,
            clients_timeout: None,
            latency: Latency::default(),
        }
    }

    pub(super) fn value(&self) -> f64 {
        self.value
    }

    pub(super) fn keep_within(&mut self, least: f64, most: f64) {
        self.value = self.value.max(least).min(most);
    }

    /// In seconds. `None` before the first success.
    pub(super) fn mean_latency(&self) -> Option<f64> {
        (self.latency.samples > 0).then_some(self.latency.mean)
    }

    fn is_from_before_stall(&self, stamp: Stamp) -> bool {
        matches!(self.state, State::Stalled { after } if stamp.number <= after)
    }

    /// `own_timeout` is how long the attempt took, if it was the client that ended it.
    pub(super) fn timed_out(
        &mut self,
        stamp: Stamp,
        own_timeout: Option<Duration>,
        in_flight: usize,
        started: u64,
    ) {
        // An attempt that a later one has overtaken was not held up by a queue.
        if stamp.number <= self.latest_in_time || self.is_from_before_stall(stamp) {
            return;
        }
        self.clients_timeout = own_timeout;
        self.started_at_timeout = started;
        self.share_of_timeouts += (1.0 - self.share_of_timeouts) * WEIGHT;
        self.value = lowered_by_one(self.value, in_flight).max(1.0);
        if self.value <= 1.0 && self.share_of_timeouts > TIMEOUTS_OF_A_STALL {
            self.state = State::Stalled { after: started };
            self.share_of_timeouts = 1.0;
        }
    }

    /// The service is still working on an attempt whose caller has left, so nothing takes its
    /// place until an attempt that starts later has shown what the latency now is.
    pub(super) fn abandoned(&mut self, in_flight: usize, started: u64) {
        self.started_at_drop = started;
        self.value = lowered_by_one(self.value, in_flight).max(1.0);
    }

    /// The time that an error took is no sample of the latency, since errors often come sooner.
    pub(super) fn answered(
        &mut self,
        stamp: Stamp,
        is_success: bool,
        took: Duration,
        timeout: Option<Duration>,
    ) {
        if self.is_from_before_stall(stamp) {
            return;
        }
        self.share_of_timeouts -= self.share_of_timeouts * WEIGHT;
        self.clients_timeout = self.clients_timeout.filter(|timeout| took <= *timeout);
        let (took, load) = (took.as_secs_f64(), f64::from(stamp.load));
        if is_success && took > 0.0 {
            self.latency.add(took, load);
        }
        let tolerable = self.latency.tolerable(timeout.or(self.clients_timeout));
        let mean = self.latency.mean;
        if is_success && took.max(mean) < tolerable {
            self.latest_in_time = self.latest_in_time.max(stamp.number);
        }
        if let State::Stalled { .. } = self.state {
            self.state = State::Answering;
            self.value = self.value.max(self.before_trouble / 2.0);
            self.before_trouble = self.value;
            return;
        }
        if stamp.number <= self.started_at_drop {
            return;
        }
        // One quick success is only half believed.
        let latency = if is_success {
            took.max((took + mean) / 2.0)
        } else {
            mean
        };
        let raised = (self.value + self.step()).min(safe_load(load, tolerable / latency));
        self.value = self.value.max(raised);
        if stamp.number > self.started_at_timeout {
            self.before_trouble = self.value;
        }
    }

    fn step(&self) -> f64 {
        let caution = self.share_of_timeouts / TIMEOUTS_FOR_SMALLEST_STEP;
        (LARGEST_STEP * (1.0 - caution)).max(SMALLEST_STEP)
    }
}

/// A limit that is far above the load first comes down to twice that, or a cut would have no
/// effect.
pub(super) fn lowered_by_one(limit: f64, in_flight: usize) -> f64 {
    limit.min(in_flight.saturating_mul(2).max(FIRST_LIMIT) as f64) - 1.0
}

/// `slack` is how many times longer an attempt may take than it did. In a queue, the latency grows
/// in proportion to the load. With the most slack, the first limit is safe at any load.
fn safe_load(load: f64, slack: f64) -> f64 {
    let growth = slack.min(MOST_GROWTH);
    let share_of_first_limit = growth - (MOST_GROWTH - 1.0);
    (load * growth).max(FIRST_LIMIT as f64 * share_of_first_limit)
}
