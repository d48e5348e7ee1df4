//! All that is under a limiter's lock: a gate for each key, in bounded memory, and the totals.

use std::time::Duration;

use lru::LruCache;

use super::calm::Counts;
use super::config::LimiterConfig;
use super::gate::{Context, Gate, NotBefore, Wakers};
use super::rate::WHOLE;
use crate::engine::events::guards::LimiterGauges;
use crate::engine::key::Key;
use crate::engine::time::clock::Moment;

/// How many of the longest unused keys are looked at when one has to go.
const CANDIDATES: usize = 8;

pub(super) struct Gates {
    /// With the share, which is in millionths.
    pub(super) config: LimiterConfig,
    share: u32,
    pub(super) not_before: NotBefore,
    /// The clock's time, plus `lead`.
    pub(super) now: Moment,
    /// Tests can make a clock go back, or stand still while a thread sleeps. The limiter's time
    /// then goes on from where it was, and is this far ahead.
    pub(super) lead: Duration,
    /// The number of the latest permit.
    pub(super) permits: u64,
    pub(super) without_key: Gate,
    keys: LruCache<Key, Gate>,
    most_keys: usize,
    /// By [`Limiter::pause`](super::Limiter::pause), which also holds for keys that are yet to
    /// come.
    pub(super) paused_until: Moment,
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
    /// Gates, with that of the calls without a key.
    lowered: usize,
    pub(super) waited: Duration,
    pub(super) rate_used: Duration,
    pub(super) refused: u64,
    pub(super) pauses: u64,
}

impl Gates {
    pub(super) fn new(config: LimiterConfig) -> Self {
        Self {
            config,
            share: WHOLE,
            not_before: NotBefore {
                all: Moment::LONG_AGO,
                large: Moment::LONG_AGO,
            },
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

    /// The counts and the limit of the calls without a key, if those can do without the lock.
    pub(super) fn if_calm(&self) -> Option<(Counts, usize)> {
        let gate = &self.without_key;
        let is_calm =
            gate.is_calm(self.now) && !self.config.has_rate() && self.not_before.all <= self.now;
        let counts = Counts {
            permits: self.permits,
            in_flight: gate.in_flight,
        };
        is_calm.then(|| (counts, gate.adaptive.limit()))
    }

    /// Takes what has happened while the calls without a key did without the lock.
    pub(super) fn take_over(&mut self, counts: Counts) {
        let started = counts.permits.saturating_sub(self.permits);
        self.permits = counts.permits;
        self.totals.follow(&mut self.without_key, |gate| {
            gate.in_flight = counts.in_flight;
            gate.adaptive.count_unseen_starts(started);
        });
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
        let gate = key.map_or(&mut self.without_key, |key| {
            self.keys.get_or_insert_mut(key, new_gate)
        });
        let cx = &mut Context {
            config: &self.config,
            now: self.now,
            not_before: self.not_before,
            wakers,
        };
        let result = self.totals.follow(gate, |gate| change(gate, cx));
        if let Some(key) = key.filter(|_| self.keys.len() > self.config.max_keys) {
            self.make_room(key);
        }
        result
    }

    pub(super) fn gates(&self) -> impl Iterator<Item = (Option<Key>, &Gate)> {
        self.keys
            .iter()
            .map(|(key, gate)| (Some(*key), gate))
            .chain([(None, &self.without_key)])
    }

    pub(super) fn each_gate(
        &mut self,
        wakers: &mut Wakers,
        mut change: impl FnMut(&mut Gate, &mut Context<'_>),
    ) {
        let cx = &mut Context {
            config: &self.config,
            now: self.now,
            not_before: self.not_before,
            wakers,
        };
        for gate in self
            .keys
            .iter_mut()
            .map(|(_, gate)| gate)
            .chain([&mut self.without_key])
        {
            self.totals.follow(gate, |gate| change(gate, cx));
        }
    }

    pub(super) fn configure(&mut self, config: LimiterConfig, wakers: &mut Wakers) {
        let old = std::mem::replace(&mut self.config, config.with_share(self.share));
        self.each_gate(wakers, |gate, cx| gate.configure(&old, cx));
        let keys = Vec::from_iter(self.keys.iter().rev().map(|(key, _)| *key));
        keys.into_iter().for_each(|key| self.make_room(key));
    }

    pub(super) fn set_share(&mut self, millionths: u32, wakers: &mut Wakers) {
        self.share = millionths;
        self.configure(self.config, wakers);
    }

    /// Says whether that is news.
    pub(super) fn pause(&mut self, length: Duration, wakers: &mut Wakers) -> bool {
        self.paused_until = self.paused_until.max(self.now.plus(length));
        let mut is_news = false;
        self.each_gate(wakers, |gate, cx| {
            is_news |= gate.pace.pause(length, cx.now);
            gate.hand_out(cx);
        });
        is_news
    }

    /// Forgets a long unused key that owes nothing, or else `latest`. Always taking the longest
    /// unused would let none keep its rate when too many take turns.
    fn make_room(&mut self, latest: Key) {
        if self.keys.len() <= self.config.max_keys {
            return;
        }
        self.most_keys = self.most_keys.max(self.keys.len());
        let is_at_rest = |gate: &Gate| {
            gate.pace.is_at_rest(self.now, self.paused_until)
                && gate
                    .quotas
                    .occupied(self.now)
                    .all(|(_, time)| time.is_zero())
        };
        let mut oldest = self.keys.iter().rev().take(CANDIDATES);
        let restful = oldest
            .find(|(_, gate)| !gate.is_in_use() && is_at_rest(gate))
            .map(|(key, _)| *key);
        let idle = self
            .keys
            .peek(&latest)
            .filter(|gate| !gate.is_in_use() && restful.is_none());
        self.has_overflowed |= idle.is_some_and(|gate| !is_at_rest(gate));
        let forgotten = restful
            .or(idle.map(|_| latest))
            .and_then(|key| self.keys.pop(&key));
        self.totals.lowered -=
            usize::from(forgotten.is_some_and(|gate| gate.adaptive.is_lowered()));
        // The table keeps the size that a burst gave it.
        if self.keys.len() < self.most_keys / 4 {
            let mut old = std::mem::replace(&mut self.keys, LruCache::unbounded());
            std::iter::from_fn(|| old.pop_lru())
                .for_each(|(key, gate)| drop(self.keys.put(key, gate)));
            self.most_keys = 0;
        }
    }

    /// `None` if only a rate is set.
    pub(super) fn concurrency(&self) -> Option<usize> {
        Some(self.without_key.adaptive.limit()).filter(|limit| *limit != usize::MAX)
    }

    pub(super) fn gauges(&self) -> LimiterGauges {
        let Totals {
            in_flight,
            waiting,
            lowered,
            ..
        } = self.totals;
        let lowered_keys = lowered - usize::from(self.without_key.adaptive.is_lowered());
        [
            self.concurrency().unwrap_or(0),
            in_flight,
            waiting,
            self.keys.len(),
            lowered_keys,
        ]
        .map(|count| count as i128)
    }
}

impl Totals {
    #[inline]
    fn follow<R>(&mut self, gate: &mut Gate, change: impl FnOnce(&mut Gate) -> R) -> R {
        let others = (
            self.in_flight - gate.in_flight,
            self.waiting - gate.queue.len(),
        );
        self.lowered -= usize::from(gate.adaptive.is_lowered());
        let result = change(gate);
        (self.in_flight, self.waiting) = (others.0 + gate.in_flight, others.1 + gate.queue.len());
        self.lowered += usize::from(gate.adaptive.is_lowered());
        result
    }
}
