//! All that is under a limiter's lock: a gate for each key, in bounded memory, and the totals.

use std::time::Duration;

use lru::LruCache;

use super::LimiterConfig;
use super::config::WHOLE;
use super::gate::{Context, Gate, Wakers};
use crate::guard::Key;
use crate::observe::guards::LimiterGauges;
use crate::time::clock::Moment;

/// How many of the longest unused keys are looked at when one has to go.
const CANDIDATES: usize = 8;

pub(super) struct State {
    pub(super) config: LimiterConfig,
    /// In millionths, and the settings with it, which are for calls without a key.
    share: u32,
    shared_config: LimiterConfig,
    /// The clock's time, plus `lead`.
    pub(super) now: Moment,
    /// Tests can make a clock go back, or stand still while a thread sleeps. The limiter's time then goes on from where
    /// it was, and is this far ahead.
    pub(super) lead: Duration,
    pub(super) permits: u64,
    pub(super) without_key: Gate,
    keys: LruCache<Key, Gate>,
    /// By [`Limiter::pause`](super::Limiter::pause), which also holds for keys that are yet to come.
    paused_until: Moment,
    /// Whether a key was evicted while it was paused or owed a rate.
    pub(super) has_overflowed: bool,
    pub(super) totals: Totals,
    /// What the metrics have been told.
    pub(super) reported: LimiterGauges,
    pub(super) last_warning: Option<Moment>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub(super) in_flight: usize,
    pub(super) waiting: usize,
    pub(super) waited: Duration,
    pub(super) refused: u64,
    pub(super) pauses: u64,
}

impl State {
    pub(super) fn new(config: LimiterConfig) -> Self {
        Self {
            config,
            share: WHOLE,
            shared_config: config,
            now: Moment::LONG_AGO,
            lead: Duration::ZERO,
            permits: 0,
            without_key: Gate::new(&config),
            keys: LruCache::unbounded(),
            paused_until: Moment::LONG_AGO,
            has_overflowed: false,
            totals: Totals::default(),
            reported: LimiterGauges::default(),
            last_warning: None,
        }
    }

    #[inline]
    pub(super) fn set_time(&mut self, clock: Moment, reached: Moment) {
        self.now = self.now.max(reached).max(clock.plus(self.lead));
        self.lead = self.now.since(clock);
    }

    #[inline]
    pub(super) fn gate<R>(
        &mut self,
        key: Option<Key>,
        wakers: &mut Wakers,
        change: impl FnOnce(&mut Gate, &mut Context<'_>) -> R,
    ) -> R {
        if key.is_some_and(|key| !self.keys.contains(&key)) {
            self.make_room();
        }
        let new_gate = || {
            let mut gate = Gate::new(&self.config);
            gate.pace.pause(self.paused_until.since(self.now), self.now);
            gate
        };
        let gate = key.map_or(&mut self.without_key, |key| self.keys.get_or_insert_mut(key, new_gate));
        let config = if key.is_some() { &self.config } else { &self.shared_config };
        self.totals.follow(gate, |gate| change(gate, &mut Context { config, now: self.now, wakers }))
    }

    fn each_gate(&mut self, wakers: &mut Wakers, mut change: impl FnMut(&mut Gate, &mut Context<'_>, bool)) {
        let with_keys = self.keys.iter_mut().map(|(_, gate)| (gate, &self.config, true));
        for (gate, config, has_key) in with_keys.chain([(&mut self.without_key, &self.shared_config, false)]) {
            self.totals.follow(gate, |gate| change(gate, &mut Context { config, now: self.now, wakers }, has_key));
        }
    }

    pub(super) fn configure(&mut self, config: LimiterConfig, wakers: &mut Wakers) {
        let old = [self.shared_config, self.config];
        (self.config, self.shared_config) = (config, config.with_share(self.share));
        self.each_gate(wakers, |gate, cx, has_key| gate.configure(&old[usize::from(has_key)], cx));
        while self.keys.len() > config.max_keys && self.evict() {}
    }

    pub(super) fn set_share(&mut self, millionths: u32, wakers: &mut Wakers) {
        let old = self.shared_config;
        (self.share, self.shared_config) = (millionths, self.config.with_share(millionths));
        self.gate(None, wakers, |gate, cx| gate.configure(&old, cx));
    }

    /// Says whether that is news.
    pub(super) fn pause(&mut self, length: Duration, wakers: &mut Wakers) -> bool {
        self.paused_until = self.paused_until.max(self.now.plus(length));
        let mut is_news = false;
        self.each_gate(wakers, |gate, cx, _| {
            is_news |= gate.pace.pause(length, cx.now);
            gate.hand_out(cx);
        });
        is_news
    }

    /// Two may go for one that comes, so that the table shrinks again after a time when all were in use.
    fn make_room(&mut self) {
        for _ in 0..2 {
            if self.keys.len() >= self.config.max_keys {
                self.evict();
            }
        }
    }

    fn evict(&mut self) -> bool {
        let mut next_best = None;
        for _ in 0..CANDIDATES.min(self.keys.len()) {
            let Some((&key, gate)) = self.keys.peek_lru() else { break };
            if !gate.is_in_use() {
                if gate.pace.is_at_rest(self.now, self.paused_until) {
                    return self.keys.pop(&key).is_some();
                }
                next_best = next_best.or(Some(key));
            }
            self.keys.promote(&key);
        }
        self.has_overflowed |= next_best.is_some();
        next_best.and_then(|key| self.keys.pop(&key)).is_some()
    }

    /// `None` if only a rate is set.
    pub(super) fn concurrency(&self) -> Option<usize> {
        Some(self.without_key.adaptive.limit()).filter(|limit| *limit != usize::MAX)
    }

    pub(super) fn gauges(&self) -> LimiterGauges {
        [self.concurrency().unwrap_or(0) as i128, self.totals.in_flight as i128, self.totals.waiting as i128]
    }
}

impl Totals {
    #[inline]
    fn follow<R>(&mut self, gate: &mut Gate, change: impl FnOnce(&mut Gate) -> R) -> R {
        let others = (self.in_flight - gate.in_flight, self.waiting - gate.queue.len());
        let result = change(gate);
        (self.in_flight, self.waiting) = (others.0 + gate.in_flight, others.1 + gate.queue.len());
        result
    }
}
