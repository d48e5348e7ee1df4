//! All of one breaker that is behind its lock: its circuits and its totals.

use std::time::Duration;

use super::circuit::{Circuit, Context};
use super::keys::{Key, Keys};
use super::{BreakerConfig, Permit};
use crate::events::guards::{BreakerState, BreakerStats};
use crate::guards::Outcome;
use crate::platform::clock::Moment;

/// In the summary: an attempt without a key may start, under the generation in the rest of the word.
pub(super) const ADMITS: u64 = 1;
/// In the summary: a success without a key would change nothing.
pub(super) const IGNORES_SUCCESS: u64 = 2;
pub(super) const GENERATION_SHIFT: u32 = 2;

type Transition = (BreakerState, BreakerState);

pub(super) struct State {
    pub(super) config: BreakerConfig,
    last_id: u64,
    forced_open: bool,
    own: Circuit,
    keys: Keys,
    unannounced: Option<Transition>,
    openings: u64,
    failures_in_a_row: u64,
    tripped_since: Option<Moment>,
    time_tripped: Duration,
}

impl State {
    pub(super) fn new(config: BreakerConfig) -> Self {
        let mut last_id = 0;
        Self {
            own: Circuit::closed(&mut Context { config: &config, now: Moment::ORIGIN, last_id: &mut last_id }),
            config,
            last_id,
            forced_open: false,
            keys: Keys::new(),
            unannounced: None,
            openings: 0,
            failures_in_a_row: 0,
            tripped_since: None,
            time_tripped: Duration::ZERO,
        }
    }

    /// Fills in the permit, or says how soon there may be one.
    pub(super) fn admit(&mut self, key: Option<Key>, permit: &mut Permit<'_>, now: Moment) -> Result<(), Duration> {
        let refused = Err(self.config.cooldown);
        if self.forced_open {
            return refused;
        }
        if let Some(key) = key.filter(|key| self.keys.peek(*key).is_none()) {
            let circuit = Circuit::closed(&mut Context { config: &self.config, now, last_id: &mut self.last_id });
            self.keys.insert_closed(key, circuit, self.config.max_keys);
        }
        let admit = |circuit: &mut Circuit, cx: &mut Context<'_>| {
            (permit.probe, permit.generation) = (circuit.admit(cx)?, circuit.generation);
            permit.started = cx.config.slow_call.map(|_| now);
            Ok(())
        };
        self.step(key, now, admit).unwrap_or(refused)
    }

    pub(super) fn record(&mut self, key: Option<Key>, permit: &Permit<'_>, outcome: Outcome, now: Moment) {
        let was_slow = permit.started.zip(self.config.slow_call).is_some_and(|(start, limit)| now.since(start) > limit);
        let failed = outcome == Outcome::Failed || was_slow;
        let counted = self.step(key, now, |circuit, cx| {
            circuit.release(permit.probe);
            (outcome != Outcome::Abandoned && circuit.generation == permit.generation)
                .then(|| circuit.record(failed, cx))
        });
        if counted.flatten().is_some() {
            self.failures_in_a_row = if failed { self.failures_in_a_row + 1 } else { 0 };
        }
    }

    pub(super) fn configure(&mut self, config: BreakerConfig) {
        self.config = config;
        self.keys.shrink_to(config.max_keys);
    }

    /// Forces every circuit open, or starts every circuit afresh.
    pub(super) fn force(&mut self, open: bool, now: Moment) {
        if !open {
            self.unannounced = (self.keys.tripped() > 0).then_some((BreakerState::Open, BreakerState::Closed));
            self.failures_in_a_row = 0;
        }
        (self.forced_open, self.keys) = (open, Keys::new());
        self.step(None, now, |circuit, cx| *circuit = if open { Circuit::opened(0, cx) } else { Circuit::closed(cx) });
    }

    /// Runs `step` on a circuit, if it exists, and notes the transition that it made.
    fn step<R>(
        &mut self,
        key: Option<Key>,
        now: Moment,
        step: impl FnOnce(&mut Circuit, &mut Context<'_>) -> R,
    ) -> Option<R> {
        let mut cx = Context { config: &self.config, now, last_id: &mut self.last_id };
        let observe =
            |circuit: &mut Circuit| (circuit.recorded_state(), step(circuit, &mut cx), circuit.recorded_state());
        let (from, result, to) = match key {
            Some(key) => self.keys.update(key, observe)?,
            None => observe(&mut self.own),
        };
        if from != to {
            self.openings += u64::from(to == BreakerState::Open);
            self.unannounced = Some((from, to));
        }
        Some(result)
    }

    /// Brings the totals up to date after a change, and gives the transition that it made.
    pub(super) fn settle(&mut self, now: Moment) -> Option<Transition> {
        if !self.own.is_closed() || self.keys.tripped() > 0 {
            self.tripped_since.get_or_insert(now);
        } else if let Some(since) = self.tripped_since.take() {
            self.time_tripped = self.time_tripped.saturating_add(now.since(since));
        }
        self.unannounced.take()
    }

    pub(super) fn state(&self, key: Option<Key>, now: Moment) -> BreakerState {
        if self.forced_open {
            return BreakerState::Open;
        }
        let circuit = key.map_or(Some(&self.own), |key| self.keys.peek(key));
        circuit.map_or(BreakerState::Closed, |circuit| circuit.state(&self.config, now))
    }

    pub(super) fn stats(&self, name: &str, now: Moment) -> BreakerStats {
        let still_open = self.tripped_since.map_or(Duration::ZERO, |since| now.since(since));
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
        let ignores_success = admits
            && self.own.is_closed_without_failures()
            && self.failures_in_a_row == 0
            && self.config.rate_millionths.is_none();
        (self.own.generation << GENERATION_SHIFT)
            | if admits { ADMITS } else { 0 }
            | if ignores_success { IGNORES_SUCCESS } else { 0 }
    }
}
