//! Holds attempts back while a service refuses them.
//!
//! A refusal can mean that the service has no free worker, that a quota is spent, or only that one
//! endpoint or tenant is out of favour. No single answer tells which, so every cut is tested: after
//! a wait, one attempt more than the cut allows may start, as a *probe*. Refusals come back quickly,
//! so a probe that has run for longer than they take was accepted. [`State`] has the rules.
//!
//! Waiting saves attempts, and costs time. So the throttle is patient until a waiter runs out of
//! time, or a hint turns out to be for one tenant alone. For a while after that it is *hurried*: it
//! probes sooner, and widens faster.

use std::time::Duration;

use super::ceiling::lowered_by_one;
use super::feedback::{Ended, Feedback};
use super::refusals::{Refusals, Unrelated};
use super::spell::{Evidence, LONGEST_WAIT, Spell, USUAL_WAIT};
use crate::engine::time::clock::Moment;

/// What a success adds to the allowance. At the service's capacity, that is also the number of
/// refusals that each success costs.
const STEP: f64 = 0.25;
/// A success also makes up this many times for the refusals that load does not cause.
const STEP_FOR_UNRELATED: f64 = 3.0;
/// A hurried throttle multiplies the allowance by this with each probe.
const HURRIED_WIDENING: f64 = 1.25;
const HURRIED_FOR: Duration = Duration::from_secs(10);
/// An attempt was accepted once it has run this many times as long as a refusal takes.
const REFUSAL_TIMES_UNTIL_ACCEPTED: u32 = 2;
/// The time of a refusal rises at once, since probes that come too soon cost more refusals. It
/// falls to this share with each that is quicker.
const REFUSAL_TIME_DECAY: f64 = 0.875;
const SHORTEST_WAIT: Duration = Duration::from_millis(5);
/// A patient throttle first waits for this share of the time that the last spell took.
const SHARE_OF_LAST_SPELL: f64 = 0.8;
/// The share of the allowance from before the trouble that the end of a spell restores.
const SHARE_RESTORED: f64 = 0.25;
/// A service refuses everyone once it has refused so many attempts in a row, over so long a time.
/// One that has never accepted any needs no such time.
const RUN_UNTIL_CERTAIN: u32 = 12;
/// Few callers would take long to make such a run, so a shorter one does with so many probes.
const PROBES_UNTIL_CERTAIN: u32 = 3;
const TIME_UNTIL_CERTAIN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
enum State {
    /// Nothing is held back. A refusal narrows it.
    Open,
    /// So many attempts may run at once. A refusal takes one away, a success adds a little, and a
    /// probe adds one, until it is open again. It closes when refusals leave no allowance, or come
    /// in a run that chance cannot explain.
    Narrowed { allowance: f64 },
    /// Only probes start, ever further apart. The first that is accepted ends the spell.
    Closed(Spell),
}

/// How the limiter stands.
pub(super) struct Situation {
    pub(super) now: Moment,
    pub(super) in_flight: usize,
    /// How many attempts have started.
    pub(super) started: u64,
    pub(super) ceiling: f64,
    /// Of successes, in seconds.
    pub(super) latency: Option<f64>,
}

pub(super) struct Throttle {
    state: State,
    next_probe: Moment,
    hurried_until: Moment,
    refusals: Refusals,
    unrelated: Unrelated,
    /// How long a refusal takes.
    refusal_time: Duration,
    /// The allowance at the latest success that started after every refusal.
    before_trouble: f64,
    /// How long the last spell took, and how many attempts were accepted after the probe that ended
    /// it. Those are the period and the size of a quota.
    last_spell: Duration,
    accepted_since_spell: f64,
    /// Whether a spell has ever gone on past its first probe.
    has_met_quota: bool,
}

impl Throttle {
    pub(super) fn new(ceiling: f64, started: u64) -> Self {
        Self {
            state: State::Open,
            next_probe: Moment::LONG_AGO,
            hurried_until: Moment::LONG_AGO,
            refusals: Refusals::after(started),
            unrelated: Unrelated::default(),
            refusal_time: Duration::ZERO,
            before_trouble: ceiling,
            last_spell: Duration::ZERO,
            accepted_since_spell: 0.0,
            has_met_quota: false,
        }
    }

    pub(super) fn allowance(&self) -> f64 {
        match self.state {
            State::Open => f64::INFINITY,
            State::Narrowed { allowance } => allowance,
            State::Closed(_) => 0.0,
        }
    }

    /// Whether even the least concurrency that is configured has to wait. That takes a 429 or a
    /// hint: in a plain outage, calls fail sooner by trying than by waiting.
    pub(super) fn holds_everyone(&self) -> bool {
        matches!(self.state, State::Closed(spell) if spell.is_asked_for)
    }

    /// Since when it has held everyone, if it has yet to learn whether the service refuses them all.
    pub(super) fn in_doubt_since(&self) -> Option<Moment> {
        match self.state {
            State::Closed(spell) if spell.is_asked_for && spell.evidence != Evidence::Certain => {
                Some(spell.since)
            }
            _ => None,
        }
    }

    pub(super) fn next_probe(&self) -> Moment {
        self.next_probe
    }

    pub(super) fn hurry(&mut self, now: Moment) {
        self.hurried_until = now.plus(HURRIED_FOR);
    }

    fn is_hurried(&self, now: Moment) -> bool {
        now < self.hurried_until
    }

    /// An attempt starts beyond the allowance, and is not yet among those in flight.
    pub(super) fn start_probe(&mut self, situation: &Situation) {
        self.next_probe = situation.now.plus(self.time_until_accepted());
        let with_probe = situation.in_flight as f64 + 1.0;
        match self.state {
            State::Open => {}
            State::Narrowed { allowance } if self.is_hurried(situation.now) => {
                self.allow(with_probe.max(allowance * HURRIED_WIDENING), situation);
            }
            State::Narrowed { .. } => self.allow(with_probe, situation),
            State::Closed(spell) if spell.has_probe_running => {
                self.end_spell(spell, with_probe, situation);
            }
            State::Closed(ref mut spell) => spell.has_probe_running = true,
        }
    }

    pub(super) fn accepted(&mut self, ended: &Ended, situation: &Situation) {
        let number = ended.stamp.number;
        self.refusals.add_accepted(number);
        self.unrelated.add(ended.stamp, ended.feedback);
        match self.state {
            State::Open => self.before_trouble = situation.ceiling,
            State::Narrowed { allowance } => {
                let step = STEP + STEP_FOR_UNRELATED * self.unrelated.for_each_success();
                if self.refusals.are_all_before(number) {
                    self.before_trouble = (allowance + step).min(situation.ceiling);
                }
                self.allow(allowance + step, situation);
            }
            State::Closed(spell) if spell.is_probe(number) => {
                return self.end_spell(spell, situation.in_flight as f64, situation);
            }
            State::Closed(_) => {}
        }
        self.accepted_since_spell += 1.0;
    }

    /// Gives the pause for all callers, once it is certain that the service refuses them all.
    pub(super) fn refused(&mut self, ended: &Ended, situation: &Situation) -> Option<Duration> {
        self.refusals.add(ended.stamp.number);
        self.refusal_time = ended
            .took
            .max(self.refusal_time.mul_f64(REFUSAL_TIME_DECAY));
        let (mut spell, is_news) = match self.state {
            State::Closed(mut spell) if spell.is_probe(ended.stamp.number) => {
                spell.evidence = Evidence::Probe;
                spell.refused_probes = spell.refused_probes.saturating_add(1);
                (spell, true)
            }
            State::Closed(spell) => (spell, false),
            State::Open | State::Narrowed { .. } => (self.narrow(ended, situation)?, true),
        };
        let now = situation.now;
        if is_news {
            let is_rate_limit = ended.feedback == Feedback::RateLimited;
            self.next_probe = spell.wait(now, situation.started, is_rate_limit, ended.hint);
        }
        let has_lasted = is_news && now.since(spell.since) >= TIME_UNTIL_CERTAIN;
        let is_long_run = self.refusals.run() >= RUN_UNTIL_CERTAIN;
        let is_confirmed =
            self.refusals.are_beyond_chance() && spell.refused_probes >= PROBES_UNTIL_CERTAIN;
        let is_certain = has_lasted && (is_long_run || is_confirmed)
            || is_long_run && self.refusals.are_all_there_is();
        if is_certain {
            spell.evidence = Evidence::Certain;
        }
        self.state = State::Closed(spell);
        let pause = spell.shortest_hint.unwrap_or(self.next_probe.since(now));
        (is_certain && spell.is_asked_for).then_some(pause)
    }

    /// Takes one from the allowance, or gives the spell that begins.
    fn narrow(&mut self, ended: &Ended, situation: &Situation) -> Option<Spell> {
        let Situation { now, in_flight, .. } = *situation;
        let allowance = lowered_by_one(self.allowance().min(situation.ceiling), in_flight);
        // A service that has never accepted anything is not probed, but asked until that is certain.
        let is_untried =
            self.refusals.are_all_there_is() && self.refusals.run() < RUN_UNTIL_CERTAIN;
        if allowance < 1.0 || self.refusals.are_beyond_chance() && !is_untried {
            return Some(Spell::new(
                now,
                self.first_wait(ended, situation),
                ended.hint,
            ));
        }
        // The retries of an endpoint that is always refused would outweigh the calls that succeed.
        // So they only count where the allowance is in use, and the waiters have time.
        let has_room = 2.0 * (in_flight as f64) < allowance;
        if !(ended.is_retry && (has_room || self.is_hurried(now))) {
            self.unrelated.add(ended.stamp, ended.feedback);
            self.state = State::Narrowed { allowance };
            self.next_probe =
                now.plus(until_a_worker_is_free(situation).max(self.time_until_accepted()));
        }
        None
    }

    fn first_wait(&self, ended: &Ended, situation: &Situation) -> Duration {
        if ended.feedback == Feedback::RateLimited && !self.is_hurried(situation.now) {
            // Retries wait for their hints. If first attempts started sooner, they would spend the
            // quota, and the same calls would be refused time after time.
            let for_retries = ended.hint.filter(|_| self.has_met_quota);
            for_retries
                .unwrap_or(self.last_spell.mul_f64(SHARE_OF_LAST_SPELL))
                .clamp(USUAL_WAIT, LONGEST_WAIT)
        } else {
            until_a_worker_is_free(situation)
        }
    }

    /// It never restores more than the service accepted the last time.
    fn end_spell(&mut self, spell: Spell, at_least: f64, situation: &Situation) {
        if spell.is_asked_for && spell.evidence != Evidence::Run {
            self.refusals.forget();
            self.has_met_quota = true;
        }
        if spell.is_disproved(situation.now) {
            self.hurry(situation.now);
        }
        let accepted = std::mem::take(&mut self.accepted_since_spell);
        self.before_trouble = (self.before_trouble * SHARE_RESTORED)
            .min(accepted)
            .max(at_least);
        self.last_spell = situation.now.since(spell.since);
        self.next_probe = situation.now.plus(self.time_until_accepted());
        self.allow(self.before_trouble, situation);
    }

    fn allow(&mut self, allowance: f64, situation: &Situation) {
        self.state = if allowance > situation.ceiling {
            State::Open
        } else {
            State::Narrowed { allowance }
        };
    }

    fn time_until_accepted(&self) -> Duration {
        self.refusal_time
            .saturating_mul(REFUSAL_TIMES_UNTIL_ACCEPTED)
            .max(SHORTEST_WAIT)
    }
}

/// That takes as long as a success, but a quota may come back sooner than a slow one.
fn until_a_worker_is_free(situation: &Situation) -> Duration {
    let longest = USUAL_WAIT.as_secs_f64();
    let latency = situation
        .latency
        .map_or(longest, |latency| latency.min(longest));
    Duration::from_secs_f64(latency).max(SHORTEST_WAIT)
}
