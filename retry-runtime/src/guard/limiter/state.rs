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
    most_keys: usize,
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
            most_keys: 0,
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
        let new_gate = || {
            let mut gate = Gate::new(&self.config);
            gate.pace.pause(self.paused_until.since(self.now), self.now);
            gate
        };
        let gate = key.map_or(&mut self.without_key, |key| self.keys.get_or_insert_mut(key, new_gate));
        let config = if key.is_some() { &self.config } else { &self.shared_config };
        let result = self.totals.follow(gate, |gate| change(gate, &mut Context { config, now: self.now, wakers }));
        if let Some(key) = key.filter(|_| self.keys.len() > self.config.max_keys) {
            self.make_room(key);
        }
        result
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
        let keys = Vec::from_iter(self.keys.iter().rev().map(|(key, _)| *key));
        keys.into_iter().for_each(|key| self.make_room(key));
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

    /// Forgets a long unused key that owes nothing, or else `latest`. Always taking the longest unused would let none keep
    /// its rate when too many take turns.
    fn make_room(&mut self, latest: Key) {
        if self.keys.len() <= self.config.max_keys {
            return;
        }
        self.most_keys = self.most_keys.max(self.keys.len());
        let is_at_rest = |gate: &Gate| gate.pace.is_at_rest(self.now, self.paused_until);
        let mut oldest = self.keys.iter().rev().take(CANDIDATES);
        let restful = oldest.find(|(_, gate)| !gate.is_in_use() && is_at_rest(gate)).map(|(key, _)| *key);
        let idle = self.keys.peek(&latest).filter(|gate| !gate.is_in_use() && restful.is_none());
        self.has_overflowed |= idle.is_some_and(|gate| !is_at_rest(gate));
        restful.or(idle.map(|_| latest)).and_then(|key| self.keys.pop(&key));
        // The table keeps the size that a burst gave it.
        if self.keys.len() < self.most_keys / 4 {
            let mut old = std::mem::replace(&mut self.keys, LruCache::unbounded());
            std::iter::from_fn(|| old.pop_lru()).for_each(|(key, gate)| drop(self.keys.put(key, gate)));
            self.most_keys = 0;
        }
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
