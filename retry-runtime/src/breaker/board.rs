//! All of one breaker's state: its circuits and totals behind a lock, and a summary that healthy calls read instead.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::circuit::{Circuit, Context, Ticket};
use super::keys::{Key, Keys};
use super::{BreakerConfig, BreakerState};
use crate::stats::BreakerStats;
use crate::world::clock::{self, Moment};
use crate::world::sync::modelled::{AtomicU64, Mutex, lock};

/// An attempt without a key may start, under the generation in the rest of the summary.
const ADMITS: u64 = 1;
/// A success without a key would change nothing.
const IGNORES_SUCCESS: u64 = 2;
const GENERATION_SHIFT: u32 = 2;

/// A ticket from a closed circuit, in one word: the summary that admitted the attempt.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pass(u64);

impl Pass {
    pub(super) fn ticket(self) -> Ticket {
        Ticket { generation: self.0 >> GENERATION_SHIFT, probe: None, started: None }
    }
}

/// A transition, for the caller to announce once the lock is released.
pub(super) type Change = Option<(BreakerState, BreakerState)>;

// Aligned so that no unrelated value that other threads write shares the summary's cache line.
#[repr(align(128))]
pub(super) struct Board {
    /// Written only under the lock. It stands alone, so relaxed loads are enough.
    summary: AtomicU64,
    state: Mutex<State>,
}

struct State {
    config: BreakerConfig,
    last_id: u64,
    forced_open: bool,
    own: Circuit,
    keys: Keys,
    openings: u64,
    failures_in_a_row: u64,
    tripped_since: Option<Moment>,
    time_tripped: Duration,
}

impl Board {
    pub(super) fn new(config: BreakerConfig) -> Self {
        let mut last_id = 0;
        let state = State {
            own: Circuit::closed(&mut Context { config: &config, now: Moment::ORIGIN, last_id: &mut last_id }),
            config,
            last_id,
            forced_open: false,
            keys: Keys::new(),
            openings: 0,
            failures_in_a_row: 0,
            tripped_since: None,
            time_tripped: Duration::ZERO,
        };
        Self { summary: AtomicU64::new(state.summary()), state: Mutex::new(state) }
    }

    #[inline]
    pub(super) fn admit_without_lock(&self) -> Option<Pass> {
        let summary = self.summary.load(Relaxed);
        (summary & ADMITS != 0).then_some(Pass(summary))
    }

    #[inline]
    pub(super) fn ignores_success(&self) -> bool {
        self.summary.load(Relaxed) & IGNORES_SUCCESS != 0
    }

    pub(super) fn admit(&self, key: Option<Key>, now: Moment) -> (Result<Ticket, Duration>, Change) {
        self.update(now, |state| {
            let refused = (Err(state.config.cooldown), None);
            if state.forced_open {
                return refused;
            }
            if let Some(key) = key.filter(|key| state.keys.peek(*key).is_none()) {
                let circuit = Circuit::closed(&mut Context { config: &state.config, now, last_id: &mut state.last_id });
                state.keys.insert_closed(key, circuit, state.config.max_keys);
            }
            state.step(key, now, |circuit, cx| circuit.admit(cx)).unwrap_or(refused)
        })
    }

    pub(super) fn record(&self, key: Option<Key>, ticket: Ticket, failed: bool, now: Moment) -> Change {
        self.update(now, |state| {
            let took = ticket.started.map(|started| now.since(started));
            let failed = failed || took.zip(state.config.slow_call).is_some_and(|(took, limit)| took > limit);
            let (counted, change) = state.step(key, now, |circuit, cx| {
                (circuit.generation == ticket.generation).then(|| circuit.record(ticket, failed, cx))
            })?;
            counted?;
            state.failures_in_a_row = if failed { state.failures_in_a_row + 1 } else { 0 };
            change
        })
    }

    pub(super) fn release(&self, key: Option<Key>, ticket: Ticket, now: Moment) {
        lock(&self.state).step(key, now, |circuit, _| circuit.release(ticket));
    }

    pub(super) fn configure(&self, config: BreakerConfig) {
        self.update(clock::now(), |state| {
            state.config = config;
            state.keys.shrink_to(config.max_keys);
        });
    }

    /// Forces every circuit open, or starts every circuit afresh.
    pub(super) fn force(&self, open: bool, now: Moment) -> Change {
        self.update(now, |state| {
            let closes_keys = !open && state.keys.tripped() > 0;
            state.forced_open = open;
            state.keys = Keys::new();
            if !open {
                state.failures_in_a_row = 0;
            }
            let ((), change) = state.step(None, now, |circuit, cx| {
                *circuit = if open { Circuit::opened(0, cx) } else { Circuit::closed(cx) };
            })?;
            change.or(closes_keys.then_some((BreakerState::Open, BreakerState::Closed)))
        })
    }

    pub(super) fn state(&self, key: Option<Key>, now: Moment) -> BreakerState {
        lock(&self.state).state(key, now)
    }

    pub(super) fn stats(&self, name: &str, now: Moment) -> BreakerStats {
        let state = lock(&self.state);
        let still_open = state.tripped_since.map_or(Duration::ZERO, |since| now.since(since));
        BreakerStats {
            name: name.to_owned(),
            state: state.state(None, now),
            open_keys: state.keys.tripped() as u64,
            openings: state.openings,
            time_open: state.time_tripped.saturating_add(still_open),
            failures_in_a_row: state.failures_in_a_row,
        }
    }

    fn update<R>(&self, now: Moment, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = lock(&self.state);
        let result = change(&mut state);
        if !state.own.is_closed() || state.keys.tripped() > 0 {
            state.tripped_since.get_or_insert(now);
        } else if let Some(since) = state.tripped_since.take() {
            state.time_tripped = state.time_tripped.saturating_add(now.since(since));
        }
        self.summary.store(state.summary(), Relaxed);
        result
    }
}

impl State {
    /// Runs `step` on a circuit, if it exists, and notes the transition that it made.
    fn step<R>(
        &mut self,
        key: Option<Key>,
        now: Moment,
        step: impl FnOnce(&mut Circuit, &mut Context<'_>) -> R,
    ) -> Option<(R, Change)> {
        let mut cx = Context { config: &self.config, now, last_id: &mut self.last_id };
        let observe =
            |circuit: &mut Circuit| (circuit.recorded_state(), step(circuit, &mut cx), circuit.recorded_state());
        let (from, result, to) = match key {
            Some(key) => self.keys.update(key, observe)?,
            None => observe(&mut self.own),
        };
        self.openings += u64::from(from != to && to == BreakerState::Open);
        Some((result, (from != to).then_some((from, to))))
    }

    fn state(&self, key: Option<Key>, now: Moment) -> BreakerState {
        if self.forced_open {
            return BreakerState::Open;
        }
        let circuit = key.map_or(Some(&self.own), |key| self.keys.peek(key));
        circuit.map_or(BreakerState::Closed, |circuit| circuit.state(&self.config, now))
    }

    fn summary(&self) -> u64 {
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
