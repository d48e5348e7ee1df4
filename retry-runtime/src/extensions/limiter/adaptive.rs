//! Finds how many attempts a service can take at once.
//!
//! A service shows overload in one of two ways, and each has its own rule. Timeouts set the
//! [`Ceiling`], and refusals make the [`Throttle`] hold attempts back below that. The limit is the
//! lower of the two, within the range that is configured.
//!
//! Attempts that wait for one another hold their permits for ever, and give no sign at all. So when
//! every permit is taken and nothing has moved for long, the limiter is *stuck*, and the ceiling
//! doubles.

use std::time::Duration;

use super::ceiling::Ceiling;
use super::feedback::{Ended, FIRST_LIMIT, Feedback, Stamp};
use super::throttle::{Situation, Throttle};
use crate::engine::time::clock::Moment;

/// So long without an attempt forgets every cut.
const FORGET_AFTER: Duration = Duration::from_secs(60);

/// A limiter is stuck this long after the last attempt has ended, or should have timed out. A slow
/// service gets so many times its latency.
const STUCK_AFTER: Duration = Duration::from_secs(10);
const LATENCIES_UNTIL_STUCK: f64 = 4.0;

pub(super) struct Adaptive {
    least: usize,
    most: usize,
    ceiling: Ceiling,
    throttle: Throttle,
    /// What those two allow at present, as permits.
    limit: usize,
    /// How many attempts have started, and when the latest did.
    started: u64,
    latest_start: Moment,
    /// The latest time at which an attempt has started, has ended, or is due to time out.
    busy_until: Moment,
    /// Whether the next attempt takes the place of one that the service accepted.
    follows_success: bool,
}

impl Adaptive {
    pub(super) fn new((least, most): (usize, usize)) -> Self {
        let first = FIRST_LIMIT.max(least) as f64;
        Self {
            least,
            most,
            ceiling: Ceiling::new(first),
            throttle: Throttle::new(first, 0),
            limit: FIRST_LIMIT.clamp(least, most),
            started: 0,
            latest_start: Moment::LONG_AGO,
            busy_until: Moment::LONG_AGO,
            follows_success: false,
        }
    }

    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    pub(super) fn is_lowered(&self) -> bool {
        self.limit < FIRST_LIMIT.min(self.most) || self.throttle.holds_everyone()
    }

    /// Since when only probes have started, while the service has yet to show whom it refuses.
    pub(super) fn in_doubt_since(&self) -> Option<Moment> {
        self.throttle.in_doubt_since()
    }

    /// Without a probe.
    fn regular_permits(&self, in_flight: usize) -> usize {
        if self.throttle.holds_everyone() {
            0
        } else {
            self.limit.saturating_sub(in_flight)
        }
    }

    /// When one more attempt may start as a probe. `None` if the ceiling has no room for it.
    pub(super) fn next_probe(&self, in_flight: usize) -> Option<Moment> {
        (in_flight < self.in_range(self.ceiling.value())).then(|| self.throttle.next_probe())
    }

    /// When it will be stuck. `None` unless the ceiling is reached, and can rise.
    pub(super) fn stuck_at(&self, in_flight: usize) -> Option<Moment> {
        if in_flight >= self.most || self.next_probe(in_flight).is_some() {
            return None;
        }
        let latency = self.ceiling.mean_latency().unwrap_or(0.0);
        let for_slow = Duration::try_from_secs_f64(latency * LATENCIES_UNTIL_STUCK).ok()?;
        Some(self.busy_until.plus(STUCK_AFTER.max(for_slow)))
    }

    #[inline]
    pub(super) fn free_permits(&self, in_flight: usize, now: Moment) -> usize {
        match self.regular_permits(in_flight) {
            0 => {
                let one_more = self
                    .next_probe(in_flight)
                    .or_else(|| self.stuck_at(in_flight));
                usize::from(one_more.is_some_and(|time| time <= now))
            }
            free => free,
        }
    }

    /// One of the free permits is taken, and is not yet among those in flight.
    pub(super) fn grant(&mut self, in_flight: usize, timeout: Option<Duration>, now: Moment) {
        self.busy_until = self.busy_until.max(now.plus(timeout.unwrap_or_default()));
        if self.regular_permits(in_flight) > 0 {
            return;
        }
        if self.next_probe(in_flight).is_some() {
            self.throttle.start_probe(&self.situation(in_flight, now));
        } else {
            self.ceiling
                .keep_within(2.0 * in_flight as f64, f64::INFINITY);
        }
        self.update_limit();
    }

    pub(super) fn note_lost_waiter(&mut self, now: Moment) {
        self.throttle.hurry(now);
    }

    /// What was learned stays, unless the limit was fixed.
    pub(super) fn configure(&mut self, (least, most): (usize, usize)) {
        if self.least == self.most && (least, most) != (self.least, self.most) {
            self.start_over(FIRST_LIMIT as f64);
        }
        self.least = least;
        self.most = most;
        self.ceiling.keep_within(least as f64, f64::INFINITY);
        self.update_limit();
    }

    fn start_over(&mut self, ceiling: f64) {
        self.ceiling = Ceiling::new(ceiling);
        self.throttle = Throttle::new(ceiling, self.started);
    }

    fn update_limit(&mut self) {
        self.ceiling
            .keep_within(1.0, self.most.max(FIRST_LIMIT) as f64);
        self.limit = self.in_range(self.ceiling.value().min(self.throttle.allowance()));
    }

    fn in_range(&self, permits: f64) -> usize {
        (permits as usize).clamp(self.least, self.most)
    }

    pub(super) fn start(&mut self, in_flight: usize, now: Moment) -> Stamp {
        if in_flight == 1 && now.since(self.latest_start) > FORGET_AFTER {
            self.start_over(self.ceiling.value().max(FIRST_LIMIT as f64));
            self.update_limit();
        }
        self.started += 1;
        self.latest_start = now;
        Stamp::new(
            self.started,
            in_flight,
            std::mem::take(&mut self.follows_success),
        )
    }

    /// For the attempts that a calm limiter has admitted without asking.
    pub(super) fn count_unseen_starts(&mut self, count: u64) {
        self.started += count;
    }

    pub(super) fn stamp_of_unseen_start(&self, later_starts: u64, in_flight: usize) -> Stamp {
        Stamp::new(self.started.saturating_sub(later_starts), in_flight, false)
    }

    fn situation(&self, in_flight: usize, now: Moment) -> Situation {
        Situation {
            now,
            in_flight,
            started: self.started,
            ceiling: self.ceiling.value(),
            latency: self.ceiling.mean_latency(),
        }
    }

    /// The attempt is still among those in flight. Gives the pause that it begins for all callers.
    pub(super) fn record(
        &mut self,
        ended: &Ended,
        in_flight: usize,
        now: Moment,
    ) -> Option<Duration> {
        let Ended {
            stamp,
            feedback,
            hint,
            took,
            timeout,
            ..
        } = *ended;
        self.busy_until = self.busy_until.max(now);
        let mut pause = None;
        match feedback {
            Feedback::Succeeded | Feedback::RoomToSpare => {
                self.ceiling
                    .answered(stamp, feedback == Feedback::Succeeded, took, timeout);
                self.throttle
                    .accepted(ended, &self.situation(in_flight, now));
                self.follows_success = true;
            }
            // A timeout with a hint, such as a 504, is the service's own word, like a refusal.
            Feedback::TimedOut if hint.is_none() => {
                let own_timeout = timeout.is_none().then_some(took);
                self.ceiling
                    .timed_out(stamp, own_timeout, in_flight, self.started);
            }
            Feedback::Overloaded
            | Feedback::Contended
            | Feedback::RateLimited
            | Feedback::TimedOut => {
                pause = self
                    .throttle
                    .refused(ended, &self.situation(in_flight, now));
            }
            Feedback::Dropped if ended.has_queued => {
                self.ceiling.abandoned(in_flight, self.started);
            }
            Feedback::Unused | Feedback::Nothing | Feedback::Dropped | Feedback::CutShort => {}
        }
        self.update_limit();
        pause
    }
}
