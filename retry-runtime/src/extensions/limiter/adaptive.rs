//! Finds the concurrency that a service can take.
//!
//! An overload takes one permit away, and a success adds up to two. The rest keeps failures that
//! load did not cause from counting, and keeps the limit short of where a queue in the service
//! would make everything time out.

use std::time::Duration;

use super::feedback::{Bounds, Feedback};
use crate::engine::time::clock::Moment;

pub(super) const FIRST_LIMIT: usize = 20;
/// How far latency may go, on the way from the service's own to the timeout.
const HEADROOM: f64 = 0.75;
/// The weight of one attempt in an average.
const WEIGHT: f64 = 1.0 / 32.0;
/// The share of overloads beyond which they are no longer those of a few callers.
const MOSTLY_REFUSED: f64 = 0.4;
const FORGET_AFTER: Duration = Duration::from_secs(60);
/// For a quota that gives no hint.
const PAUSES: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(2));

pub(super) struct Adaptive {
    /// It falls below `range` too, since at 1 it shows that the service refuses everything.
    estimate: f64,
    range: (usize, usize),
    permits: usize,
    /// The estimate before the trouble, for when an outage is over.
    healthy: f64,
    /// How many had started when the estimate fell to 1.
    down_since: Option<u64>,
    /// The share of recent attempts that were overloads.
    overloads: f64,
    /// The same among those that took the place of a success. They added no load, so it is not the
    /// cause.
    background: f64,
    follows_success: bool,
    /// Of those too. Several show a quota, which no concurrency would meet.
    paced_in_a_row: u32,
    /// How many have started, and the numbers of the latest to start before an overload, and to
    /// succeed in good time.
    started: u64,
    before_overload: u64,
    in_good_time: u64,
    since_success: u64,
    latency: Latency,
    /// When a client last timed out by itself, which stands in for the option `timeout`.
    clients_timeout: Option<Duration>,
    /// Successes since the service was last down.
    accepted: f64,
    /// The same for the time before. A refusal at the same count shows a quota too.
    accepted_before: f64,
    /// The first since the service went down, and whether a hint gave it.
    pause: Option<(Duration, bool)>,
    /// The sum of the latest run of pauses.
    paused_for: Duration,
    /// When the present run of equal hints began.
    first_hint: Option<(Moment, Duration)>,
    last_use: Moment,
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

/// The state of things when an attempt started.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    number: u64,
    load: u32,
    follows_success: bool,
}

impl Latency {
    fn add(&mut self, took: f64, load: f64) {
        self.samples = self.samples.saturating_add(1);
        let weight = WEIGHT.max(1.0 / f64::from(self.samples));
        self.mean += (took - self.mean) * weight;
        self.mean_load += (load - self.mean_load) * weight;
        // The first to end are the quickest, which flatters the throughput.
        let throughput = if self.samples > 64 {
            self.mean_load / self.mean
        } else {
            0.0
        };
        // A longer queue cannot lower it, so the service itself has become slower, or the load
        // lighter.
        if throughput < self.best_throughput / 2.0 || self.samples == 1 {
            (self.best_throughput, self.own) = (throughput, took);
        }
        (self.best_throughput, self.own) =
            (self.best_throughput.max(throughput), self.own.min(took));
    }
}

impl Adaptive {
    pub(super) fn new(range: (usize, usize)) -> Self {
        let first = FIRST_LIMIT.clamp(range.0, range.1);
        Self {
            estimate: first as f64,
            range,
            permits: first,
            healthy: first as f64,
            down_since: None,
            overloads: 0.0,
            background: 0.0,
            follows_success: false,
            paced_in_a_row: 0,
            started: 0,
            before_overload: 0,
            in_good_time: 0,
            since_success: 0,
            latency: Latency::default(),
            clients_timeout: None,
            accepted: 0.0,
            accepted_before: -1.0,
            pause: None,
            paused_for: Duration::ZERO,
            first_hint: None,
            last_use: Moment::LONG_AGO,
        }
    }

    pub(super) fn limit(&self) -> usize {
        self.permits
    }

    pub(super) fn is_lowered(&self) -> bool {
        self.permits < FIRST_LIMIT.min(self.range.1)
    }

    /// What was learned stays, unless the limit was fixed.
    pub(super) fn configure(&mut self, range: (usize, usize)) {
        if self.range.0 == self.range.1 {
            self.estimate = FIRST_LIMIT as f64;
        }
        self.range = range;
        self.set(self.estimate.max(range.0 as f64));
    }

    fn set(&mut self, estimate: f64) {
        self.estimate = estimate.clamp(1.0, self.range.1.max(FIRST_LIMIT) as f64);
        self.permits = (self.estimate as usize).clamp(self.range.0, self.range.1);
    }

    pub(super) fn start(&mut self, in_flight: usize, now: Moment) -> Stamp {
        if in_flight == 1 && now.since(self.last_use) > FORGET_AFTER {
            *self = Self {
                healthy: self.healthy,
                started: self.started,
                ..Self::new(self.range)
            }
            .with_at_least(self.estimate);
        }
        (self.started, self.last_use) = (self.started + 1, now);
        let load = u32::try_from(in_flight).unwrap_or(u32::MAX);
        Stamp {
            number: self.started,
            load,
            follows_success: std::mem::take(&mut self.follows_success),
        }
    }

    /// For the attempts that a calm limiter has admitted without asking.
    pub(super) fn count_unseen_starts(&mut self, count: u64) {
        self.started += count;
    }

    pub(super) fn stamp_of_unseen_start(&self, later_starts: u64, in_flight: usize) -> Stamp {
        let load = u32::try_from(in_flight).unwrap_or(u32::MAX);
        Stamp {
            number: self.started.saturating_sub(later_starts),
            load,
            follows_success: false,
        }
    }

    fn with_at_least(mut self, estimate: f64) -> Self {
        self.set(self.estimate.max(estimate));
        self
    }

    pub(super) fn record(
        &mut self,
        stamp: Stamp,
        feedback: Feedback,
        took: Duration,
        bounds: &Bounds,
        in_flight: usize,
    ) {
        let timeout = bounds.timeout;
        self.accepted += f64::from(feedback == Feedback::Succeeded);
        self.since_success = if feedback == Feedback::Succeeded {
            0
        } else {
            self.since_success + 1
        };
        let is_from_before = self.down_since.is_some_and(|since| stamp.number <= since);
        let is_overload = match feedback {
            Feedback::Succeeded if is_from_before => return self.plan_for_resuming(),
            _ if is_from_before => return,
            // While most others get through, a call that is refused again has a quota of its own.
            Feedback::Paced
                if bounds.is_retry && self.overloads < MOSTLY_REFUSED && self.since_success < 5 =>
            {
                return;
            }
            Feedback::Succeeded | Feedback::RoomToSpare => false,
            Feedback::Overloaded | Feedback::Contended | Feedback::Paced => true,
            // One that a later attempt has overtaken was not held up by a queue.
            Feedback::TimedOut if stamp.number > self.in_good_time => true,
            _ => return,
        };
        self.overloads += (f64::from(is_overload) - self.overloads) * WEIGHT;
        if stamp.follows_success {
            self.paced_in_a_row = if feedback == Feedback::Paced {
                self.paced_in_a_row.saturating_add(1)
            } else {
                0
            };
            let is_excused = feedback == Feedback::Overloaded || self.paced_in_a_row == 1;
            self.background += (f64::from(is_excused) - self.background) * WEIGHT;
        }
        if feedback == Feedback::TimedOut {
            self.clients_timeout = Some(took).filter(|_| timeout.is_none());
        }
        if is_overload {
            self.before_overload = self.started;
            let estimate = self
                .estimate
                .min(in_flight.saturating_mul(2).max(FIRST_LIMIT) as f64);
            let is_as_before = (self.accepted..self.accepted + 2.0 * in_flight as f64)
                .contains(&self.accepted_before);
            let is_quota =
                feedback == Feedback::Paced && (self.paced_in_a_row >= 3 || is_as_before);
            self.set(if is_quota {
                estimate / 8.0
            } else {
                estimate - 1.0
            });
            if self.estimate <= 1.0 && (self.overloads > MOSTLY_REFUSED || is_quota) {
                (self.down_since, self.overloads, self.paced_in_a_row) =
                    (Some(self.started), 1.0, 0);
            }
        } else {
            self.clients_timeout = self.clients_timeout.filter(|timeout| took <= *timeout);
            self.grow(
                stamp,
                feedback == Feedback::Succeeded,
                took.as_secs_f64(),
                timeout.or(self.clients_timeout),
            );
        }
    }

    fn grow(&mut self, stamp: Stamp, is_success: bool, took: f64, timeout: Option<Duration>) {
        let load = f64::from(stamp.load);
        if is_success && took > 0.0 {
            self.latency.add(took, load);
        }
        let Latency { own, mean, .. } = self.latency;
        let longest = timeout.map_or(f64::INFINITY, |timeout| {
            own + (timeout.as_secs_f64() - own) * HEADROOM
        });
        if is_success && took.max(mean) < longest {
            self.in_good_time = self.in_good_time.max(stamp.number);
        }
        // In a queue, latency grows in proportion to the load.
        let room = (longest
            / if is_success {
                took.max((took + mean) / 2.0)
            } else {
                mean
            })
        .min(3.0);
        let step = (2.0 - 12.0 * self.overloads).max(0.125)
            + 3.0 * self.background / (1.0 - self.background).max(0.1);
        let grown =
            (self.estimate + step).min((load * room).max(FIRST_LIMIT as f64 * (room - 2.0)));
        self.follows_success = true;
        let is_since_overload = stamp.number > self.before_overload;
        self.paced_in_a_row *= u32::from(!is_since_overload);
        if self.down_since.take().is_some() {
            self.set(self.estimate.max(self.healthy / 2.0));
            self.accepted_before = std::mem::replace(&mut self.accepted, 1.0) - 1.0;
            (self.healthy, self.pause) = (self.estimate, None);
        } else {
            self.set(self.estimate.max(grown));
            self.healthy = if is_since_overload {
                self.estimate
            } else {
                self.healthy
            };
        }
    }

    /// After a pause it takes enough permits to do as much work again, early in the next period.
    fn plan_for_resuming(&mut self) {
        let Some((pause, is_by_hint)) = self.pause.filter(|_| self.accepted > 0.0) else {
            return;
        };
        let Latency {
            mean, mean_load, ..
        } = self.latency;
        let enough = (self.accepted * (6.0 * mean / pause.as_secs_f64().max(1e-3)).min(1.1))
            .min(6.0 * mean_load);
        self.healthy = 2.0 * enough;
        // Without a hint, one attempt finds out whether the quota is back, unless that would take
        // too long.
        self.set(if is_by_hint || mean > pause.as_secs_f64() {
            enough
        } else {
            1.0
        });
    }

    /// Whether everyone has to wait after this attempt, and for how long.
    pub(super) fn pause_after(
        &mut self,
        feedback: Feedback,
        hint: Option<Duration>,
        now: Moment,
    ) -> Option<Duration> {
        let is_first = self.pause.is_none();
        // A little less than it took last time, and then in steps that double.
        let guess = || match self.pause {
            None => self.paused_for.min(FORGET_AFTER).mul_f64(0.8),
            Some((first, _)) => self
                .paused_for
                .saturating_sub(first)
                .saturating_add(PAUSES.0.max(first / 2)),
        };
        let asked = hint
            .or_else(|| (feedback == Feedback::Paced).then(|| guess().clamp(PAUSES.0, PAUSES.1)))?;
        // Hints are rounded up, and it has taken a while to see that all are refused.
        let first = self
            .first_hint
            .filter(|(at, length)| *length == asked && now.since(*at) < asked / 2);
        let (since, _) = *self.first_hint.insert(first.unwrap_or((now, asked)));
        if self.estimate > 1.0 || self.down_since.is_none() {
            return None;
        }
        self.paused_for = if is_first {
            asked
        } else {
            self.paused_for.saturating_add(asked)
        };
        if is_first {
            self.pause = Some((asked, hint.is_some()));
            self.plan_for_resuming();
        }
        self.first_hint = None;
        Some(if hint.is_some() {
            asked - now.since(since)
        } else {
            asked
        })
    }
}
