//! All of one breaker that is behind its lock: its circuits and its totals.

use std::time::Duration;

use super::circuit::{Circuit, Context};
use super::config::BreakerConfig;
use super::keys::Keys;
use super::permit::{Outcome, Permit};
use crate::engine::events::guards::{BreakerState, BreakerStats};
use crate::engine::key::Key;
use crate::engine::time::clock::Moment;

/// In the summary: an attempt without a key may start, under the generation in the rest of the
/// word.
pub(super) const ADMITS: u64 = 1;
/// In the summary: a success without a key would change nothing.
pub(super) const IGNORES_SUCCESS: u64 = 2;
/// In the summary: a success without a key would only bring the end of a flaky spell nearer.
pub(super) const COUNTS_SUCCESS: u64 = 4;
/// In the summary: a run of failures is under way.
pub(super) const FAILING: u64 = 8;
pub(super) const GENERATION_SHIFT: u32 = 4;

/// What a breaker is made to do, whatever its attempts say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Force {
    Open,
    Closed,
}

/// What a change has to announce, once the lock is released.
pub(super) struct Changes {
    /// From, to, and its number.
    pub(super) transition: Option<(BreakerState, BreakerState, u64)>,
    /// The `max_keys` that has just proved too small for the first time.
    pub(super) overflow: Option<usize>,
}

pub(super) struct Circuits {
    pub(super) config: BreakerConfig,
    last_id: u64,
    forced: Option<Force>,
    /// What stands again when a settings file lifts its own.
    pub(super) forced_by_code: Option<Force>,
    /// The generation of the keys that have no circuit, and the first of those that get one.
    fresh_generation: u64,
    own: Circuit,
    keys: Keys,
    unannounced: Option<(BreakerState, BreakerState)>,
    transitions: u64,
    has_announced_overflow: bool,
    openings: u64,
    failures_in_a_row: u64,
    tripped_since: Option<Moment>,
    time_tripped: Duration,
}

impl Circuits {
    pub(super) fn new(config: BreakerConfig) -> Self {
        Self {
            own: Circuit::closed(0),
            config,
            last_id: 0,
            forced: None,
            forced_by_code: None,
            fresh_generation: 0,
            keys: Keys::new(),
            unannounced: None,
            transitions: 0,
            has_announced_overflow: false,
            openings: 0,
            failures_in_a_row: 0,
            tripped_since: None,
            time_tripped: Duration::ZERO,
        }
    }

    /// Fills in the permit, or says how soon there may be one. `is_in_probe` says whether the
    /// caller is part of a probe of that generation; it then needs no permit of its own, and the
    /// answer is `false`.
    pub(super) fn admit(
        &mut self,
        key: Option<Key>,
        permit: &mut Permit,
        is_in_probe: impl FnOnce(u64) -> bool,
        now: Moment,
    ) -> Result<bool, Duration> {
        if self.forced == Some(Force::Open) {
            return Err(self.config.long_cooldown());
        }
        (permit.stamp, permit.started) = (
            self.fresh_generation << GENERATION_SHIFT,
            self.config.slow_call.map(|_| now),
        );
        let admit = |circuit: &mut Circuit, cx: &mut Context<'_>| {
            if !circuit.is_closed() && is_in_probe(circuit.generation) {
                return Ok(false);
            }
            (permit.probe, permit.stamp) = (circuit.admit(cx)?, stamp(circuit));
            Ok(true)
        };
        self.step(key, now, admit).unwrap_or(Ok(true))
    }

    pub(super) fn record(
        &mut self,
        key: Option<Key>,
        permit: &Permit,
        outcome: Outcome,
        now: Moment,
    ) {
        let was_slow = permit
            .started
            .zip(self.config.slow_call)
            .is_some_and(|(start, limit)| now.since(start) > limit);
        let failed = match outcome {
            _ if was_slow => Some(true),
            Outcome::Answered => Some(false),
            Outcome::Failed => Some(true),
            Outcome::RateLimited => (!self.config.has_default_rule()).then_some(true),
            Outcome::Abandoned | Outcome::Crowded => None,
        };
        let generation = permit.stamp >> GENERATION_SHIFT;
        let is_fresh = generation == self.fresh_generation;
        if let Some((key, failed)) = key.zip(failed).filter(|_| is_fresh) {
            self.make_room_for(key, failed, now);
        }
        let is_forced = self.forced.is_some();
        let is_current = self.step(key, now, |circuit, cx| {
            circuit.release(permit.probe);
            let is_current = circuit.generation == generation;
            match (failed, is_current) {
                _ if is_forced => {}
                (Some(failed), true) => circuit.record(failed, cx),
                (Some(false), false) if permit.probe.is_some() => {
                    circuit.record_late_probe(generation, cx)
                }
                (Some(false), false) if permit.stamp & FAILING != 0 => {
                    circuit.record_late_success(generation, cx)
                }
                (None, true) if outcome == Outcome::Crowded => circuit.add_probe_slot(),
                _ => {}
            }
            is_current
        });
        if let Some(failed) = failed.filter(|_| is_current.unwrap_or(is_fresh)) {
            self.failures_in_a_row = if failed {
                self.failures_in_a_row + 1
            } else {
                0
            };
        }
    }

    /// A key gets a circuit once there is something to count, so that healthy keys crowd out none
    /// that fails.
    fn make_room_for(&mut self, key: Key, failed: bool, now: Moment) {
        let counts = self.forced.is_none() && (failed || self.config.rate_millionths.is_some());
        if counts && self.keys.peek(key).is_none() {
            let cx = Context {
                config: &self.config,
                now,
                last_id: &mut self.last_id,
            };
            self.keys
                .insert(key, Circuit::closed(self.fresh_generation), failed, &cx);
        }
    }

    /// Takes the successes that were counted under [`COUNTS_SUCCESS`].
    pub(super) fn add_successes(&mut self, successes: u64) {
        self.own.add_successes(successes);
    }

    pub(super) fn configure(&mut self, config: BreakerConfig, now: Moment) {
        let tripped = self.keys.tripped();
        self.config = config;
        self.keys.shrink(&Context {
            config: &self.config,
            now,
            last_id: &mut self.last_id,
        });
        self.note_keys_closed(tripped);
    }

    /// As [`Self::force`], unless that is how it stands already.
    #[cfg(feature = "serde")]
    pub(super) fn ensure(&mut self, force: Option<Force>, now: Moment) {
        if force != self.forced {
            self.force(force, now);
        }
    }

    /// Starts every circuit afresh, forced or free.
    pub(super) fn force(&mut self, force: Option<Force>, now: Moment) {
        let tripped = std::mem::replace(&mut self.keys, Keys::new()).tripped();
        if force != Some(Force::Open) {
            self.note_keys_closed(tripped);
            self.failures_in_a_row = 0;
        }
        self.forced = force;
        self.step(None, now, |circuit, cx| match force {
            Some(Force::Open) => circuit.open(0, cx),
            _ => *circuit = Circuit::closed(cx.new_id()),
        });
        self.last_id += 1;
        self.fresh_generation = self.last_id;
    }

    fn note_keys_closed(&mut self, tripped_before: usize) {
        self.unannounced = (self.keys.tripped() < tripped_before)
            .then_some((BreakerState::Open, BreakerState::Closed));
    }

    /// Runs `step` on a circuit, if it exists, and notes the transition that it made.
    fn step<R>(
        &mut self,
        key: Option<Key>,
        now: Moment,
        step: impl FnOnce(&mut Circuit, &mut Context<'_>) -> R,
    ) -> Option<R> {
        let mut cx = Context {
            config: &self.config,
            now,
            last_id: &mut self.last_id,
        };
        let observe = |circuit: &mut Circuit, cx: &mut Context<'_>| {
            (
                circuit.recorded_state(),
                step(circuit, cx),
                circuit.recorded_state(),
            )
        };
        let (from, result, to) = match key {
            Some(key) => self.keys.update(key, &mut cx, observe)?,
            None => observe(&mut self.own, &mut cx),
        };
        if from != to {
            self.openings += u64::from(to == BreakerState::Open);
            self.unannounced = Some((from, to));
        }
        Some(result)
    }

    /// Brings the totals up to date after a change.
    pub(super) fn settle(&mut self, now: Moment) -> Changes {
        if !self.own.is_closed() || self.keys.tripped() > 0 {
            self.tripped_since.get_or_insert(now);
        } else if let Some(since) = self.tripped_since.take() {
            self.time_tripped = self.time_tripped.saturating_add(now.since(since));
        }
        self.transitions += u64::from(self.unannounced.is_some());
        let is_first_overflow =
            self.keys.has_overflowed && !std::mem::replace(&mut self.has_announced_overflow, true);
        Changes {
            transition: self
                .unannounced
                .take()
                .map(|(from, to)| (from, to, self.transitions)),
            overflow: is_first_overflow.then_some(self.config.max_keys),
        }
    }

    pub(super) fn state(&self, key: Option<Key>, now: Moment) -> BreakerState {
        if self.forced == Some(Force::Open) {
            return BreakerState::Open;
        }
        let circuit = key.map_or(Some(&self.own), |key| self.keys.peek(key));
        circuit.map_or(BreakerState::Closed, |circuit| {
            circuit.state(&self.config, now)
        })
    }

    pub(super) fn stats(&self, name: &str, now: Moment) -> BreakerStats {
        let still_open = self
            .tripped_since
            .map_or(Duration::ZERO, |since| now.since(since));
        BreakerStats {
            name: name.to_owned(),
            state: self.state(None, now),
            open_keys: self.keys.tripped() as u64,
            openings: self.openings,
            time_open: self.time_tripped.saturating_add(still_open),
            failures_in_a_row: self.failures_in_a_row,
        }
    }

    pub(super) fn summary(&self) -> u64 {
        let admits = self.own.is_closed() && self.config.slow_call.is_none();
        let is_settled = admits
            && self.own.is_closed_without_failures()
            && self.failures_in_a_row == 0
            && self.config.rate_millionths.is_none();
        let on_success = if self.own.remembers_flakiness() {
            COUNTS_SUCCESS
        } else {
            IGNORES_SUCCESS
        };
        stamp(&self.own) | if admits { ADMITS } else { 0 } | if is_settled { on_success } else { 0 }
    }
}

/// The part of the summary that a permit keeps.
fn stamp(circuit: &Circuit) -> u64 {
    (circuit.generation << GENERATION_SHIFT)
        | if circuit.is_closed_without_failures() {
            0
        } else {
            FAILING
        }
}
