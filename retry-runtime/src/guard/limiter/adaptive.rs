//! Finds the concurrency that a service can take. The guide's page on limiters gives the rule.

use std::time::Duration;

use super::Feedback;
use super::background::Background;

pub(super) const FIRST_LIMIT: usize = 20;
const SHORTEST_ROUND: usize = 20;
/// The share of overloaded attempts that cuts the limit.
const TOLERANCE: f64 = 0.25;
/// The limit does not grow to where attempts would take more than this share of their timeout.
const SAFE_STRAIN: f64 = 0.75;

pub(super) struct Adaptive {
    limit: f64,
    /// The same, as a count.
    permits: usize,
    range: (usize, usize),
    round: Round,
    /// Outcomes in a row that were no overload.
    streak: usize,
    /// Attempts that were admitted before the latest cut say nothing about the limit after it.
    cuts: u32,
    /// The limit before the latest growth, unless there was a cut since.
    previous: Option<f64>,
    /// What the next growth adds. It doubles with each.
    step: f64,
    /// A limit that an outage took away, and that is won back quickly.
    to_regain: f64,
    background: Background,
    /// The load and the strain.
    at_last_growth: Option<(f64, f64)>,
    /// Whether it last grew although attempts were near their timeout.
    is_on_trial: bool,
    /// When a client last timed out by itself, which stands in for the option `timeout`.
    clients_timeout: Option<Duration>,
}

#[derive(Default)]
struct Round {
    admitted: usize,
    /// The most attempts in flight.
    peak: usize,
    outcomes: usize,
    overloaded: usize,
    /// Whether the overload is of a kind that outlasts its cause: work that timed out, or a quota that is used up.
    lingers: bool,
    /// Successes that had a timeout, with the sums of their loads and of their times as shares of the timeout.
    timed: usize,
    load: f64,
    strain: f64,
}

/// The state of things when an attempt started.
#[derive(Clone, Copy, Default)]
pub(super) struct Stamp {
    cuts: u32,
    load: u32,
}

impl Adaptive {
    pub(super) fn new(range: (usize, usize)) -> Self {
        Self {
            limit: FIRST_LIMIT.clamp(range.0, range.1) as f64,
            permits: FIRST_LIMIT.clamp(range.0, range.1),
            range,
            round: Round::default(),
            streak: 0,
            cuts: 0,
            previous: None,
            step: f64::INFINITY,
            to_regain: 0.0,
            background: Background::default(),
            at_last_growth: None,
            is_on_trial: false,
            clients_timeout: None,
        }
    }

    pub(super) fn limit(&self) -> usize {
        self.permits
    }

    /// What was learned stays, unless the limit was fixed.
    pub(super) fn configure(&mut self, range: (usize, usize)) {
        if self.is_fixed() {
            *self = Self { cuts: self.cuts.wrapping_add(1), ..Self::new(range) };
        }
        self.range = range;
        self.set(self.limit);
    }

    fn is_fixed(&self) -> bool {
        self.range.0 == self.range.1
    }

    fn set(&mut self, limit: f64) {
        self.limit = limit.clamp(self.range.0 as f64, self.range.1 as f64);
        self.permits = (self.limit as usize).clamp(self.range.0, self.range.1);
    }

    pub(super) fn start(&mut self, in_flight: usize) -> Stamp {
        self.round.admitted = self.round.admitted.saturating_add(1);
        self.round.peak = self.round.peak.max(in_flight);
        Stamp { cuts: self.cuts, load: u32::try_from(in_flight).unwrap_or(u32::MAX) }
    }

    pub(super) fn record(&mut self, stamp: Stamp, feedback: Feedback, took: Duration, timeout: Option<Duration>) {
        if self.is_fixed() || matches!(feedback, Feedback::Unused | Feedback::Nothing | Feedback::CutShort) {
            return;
        }
        self.background.add(stamp.load as usize, matches!(feedback, Feedback::Overloaded | Feedback::TimedOut));
        if stamp.cuts != self.cuts {
            return;
        }
        self.count(stamp, feedback, took, timeout);
        let Round { admitted, peak, outcomes, overloaded, .. } = self.round;
        let size = peak.max(SHORTEST_ROUND);
        // Refusals come back before successes do, so they are held against all that have started.
        if overloaded > 0 && self.is_too_many(overloaded as f64, size.max(admitted).max(outcomes) as f64) {
            self.cut();
        } else if outcomes >= size || self.limit < self.to_regain && self.streak >= self.limit().max(3) {
            self.grow();
        }
    }

    /// The background is allowed for with twice its standard deviation.
    fn is_too_many(&self, overloaded: f64, attempts: f64) -> bool {
        let tolerated = |background: f64| {
            let scatter = 2.0 * (attempts * background * (1.0 - background)).sqrt();
            attempts * (background + TOLERANCE * (1.0 - background)) + scatter
        };
        overloaded > tolerated(0.0) && overloaded > tolerated(self.background.share_near(self.round.peak))
    }

    fn count(&mut self, stamp: Stamp, feedback: Feedback, took: Duration, timeout: Option<Duration>) {
        let is_overload = matches!(feedback, Feedback::Overloaded | Feedback::Paced | Feedback::TimedOut);
        self.round.lingers |= matches!(feedback, Feedback::Paced | Feedback::TimedOut);
        self.round.outcomes += 1;
        self.round.overloaded += usize::from(is_overload);
        self.round.peak = self.round.peak.max((stamp.load as usize).min(self.limit()));
        self.streak = if is_overload { 0 } else { self.streak.saturating_add(1) };
        if feedback == Feedback::TimedOut {
            self.clients_timeout = Some(took).filter(|_| timeout.is_none());
        }
        if feedback == Feedback::Succeeded {
            self.clients_timeout = self.clients_timeout.filter(|timeout| took <= *timeout);
            if let Some(timeout) = timeout.or(self.clients_timeout).filter(|timeout| !timeout.is_zero()) {
                self.round.timed += 1;
                self.round.load += f64::from(stamp.load);
                self.round.strain += took.div_duration_f64(timeout);
            }
        }
    }

    fn cut(&mut self) {
        let round = std::mem::take(&mut self.round);
        // The share among the outcomes so far is the harsher one, since refusals come back first.
        let attempts = if round.lingers { round.outcomes } else { round.outcomes.max(round.admitted) };
        let kept = (1.0 - round.overloaded as f64 / attempts as f64).max(0.5);
        let lowered = self.limit.min(2.0 * round.peak as f64) * kept;
        // A step too far is only taken back.
        let back = self.previous.filter(|previous| !round.lingers && *previous <= round.peak as f64);
        self.to_regain = match self.previous.take() {
            Some(_) if self.limit <= self.to_regain => self.to_regain / 2.0,
            Some(previous) => previous * SAFE_STRAIN,
            None if self.step.is_infinite() => self.limit * SAFE_STRAIN,
            None => self.to_regain,
        };
        self.set(lowered.max(back.unwrap_or_default()).min(self.limit));
        (self.cuts, self.step) = (self.cuts.wrapping_add(1), (self.limit / 64.0).max(0.25));
        (self.at_last_growth, self.is_on_trial) = (None, false);
    }

    fn grow(&mut self) {
        let round = std::mem::take(&mut self.round);
        self.streak = 0;
        if round.outcomes >= SHORTEST_ROUND && round.overloaded * 25 < round.outcomes {
            self.background = Background::default();
        }
        if round.peak.saturating_mul(2) < self.limit() {
            return;
        }
        let stepped = self.limit + self.step.min((self.limit / 2.0).max(1.0));
        let wanted = stepped.max((2.0 * self.limit).min(self.to_regain));
        let allowed = self.short_of_timeouts(wanted, &round);
        self.previous = Some(self.limit);
        if allowed > self.limit {
            self.step *= 2.0;
            self.set(allowed);
        }
    }

    /// Where a service queues its work, latency grows with the limit, and past the timeout nothing succeeds at all.
    fn short_of_timeouts(&mut self, wanted: f64, round: &Round) -> f64 {
        if round.strain == 0.0 {
            return wanted;
        }
        let (load, strain) = (round.load / round.timed as f64, round.strain / round.timed as f64);
        let (safe, a_tenth_more) = (load * SAFE_STRAIN / strain, wanted.min(self.limit * 1.1 + 1.0));
        let (old_load, old_strain) = self.at_last_growth.unwrap_or((load, strain));
        let (more_load, more_strain) = (load / old_load - 1.0, strain / old_strain - 1.0);
        let is_shown = more_load > 0.04;
        let is_step_pending = !is_shown && self.limit() as f64 > old_load * 1.04;
        let allowed = if is_shown && more_strain.abs() < more_load / 3.0 {
            // The service is simply slow, so it may be taken nearly to its timeout.
            safe.max(a_tenth_more).max(self.limit * 0.95 / strain)
        } else if self.is_on_trial && safe < a_tenth_more && (is_step_pending || is_shown && more_strain > 0.0) {
            return safe;
        } else {
            // Near the timeout, one more step shows whether latency follows the load.
            safe.max(a_tenth_more)
        };
        (self.at_last_growth, self.is_on_trial) = (Some((load, strain)), safe < a_tenth_more);
        wanted.min(allowed)
    }
}
