//! The circuits of a breaker's keys, in bounded memory.
//!
//! Always evicting the longest unused key protects none when too many are polled in turn: each is gone just before it
//! is needed. Never evicting a key in use shuts out a busy one that starts to fail. So when all that are held are in
//! trouble, most keep their places, and newcomers replace each other at random in a small share of the table.

use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

use lru::LruCache;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::circuit::{Circuit, Context};
use crate::platform::clock::Moment;

/// Only a hash is kept: a long key costs no more than a short one, and no key can end up in a log.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key(u64);

impl Key {
    pub(crate) fn of(key: &(impl Hash + ?Sized)) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(HASHER.hash_one(key))
    }
}

/// Newcomers take up to one in this many places, and gain one with every this-many evictions.
const NEWCOMERS_SHARE: usize = 8;

const HEALTHY: usize = 0;
const FAILING: usize = 1;
const TRIPPED: usize = 2;

struct Entry {
    circuit: Circuit,
    used: Moment,
}

pub(super) struct Keys {
    /// By the constants above, so that the longest unused key of each kind is found without a search.
    queues: [LruCache<Key, Entry>; 3],
    /// Keys that took the place of one in trouble. Those that are no longer failing are weeded out when drawn.
    newcomers: Vec<Key>,
    evictions: usize,
    /// Its own, so that evictions do not change a sandbox's waits.
    rng: Xoshiro256PlusPlus,
    /// Whether a key that had not expired has been evicted.
    pub(super) has_overflowed: bool,
}

impl Keys {
    pub(super) fn new() -> Self {
        Self {
            queues: std::array::from_fn(|_| LruCache::unbounded()),
            newcomers: Vec::new(),
            evictions: 0,
            rng: Xoshiro256PlusPlus::seed_from_u64(0),
            has_overflowed: false,
        }
    }

    pub(super) fn peek(&self, key: Key) -> Option<&Circuit> {
        self.queues.iter().find_map(|queue| queue.peek(&key)).map(|entry| &entry.circuit)
    }

    /// Runs `change` on the key's circuit, if it has one, and marks the key as used.
    pub(super) fn update<R>(
        &mut self,
        key: Key,
        cx: &mut Context<'_>,
        change: impl FnOnce(&mut Circuit, &mut Context<'_>) -> R,
    ) -> Option<R> {
        let (from, entry) =
            self.queues.iter_mut().enumerate().find_map(|(at, queue)| Some((at, queue.get_mut(&key)?)))?;
        entry.used = cx.now;
        let result = change(&mut entry.circuit, cx);
        let to = match &entry.circuit {
            circuit if circuit.is_healthy(cx) => HEALTHY,
            circuit if circuit.is_closed() => FAILING,
            _ => TRIPPED,
        };
        if to != from {
            let entry = self.queues[from].pop(&key)?;
            self.queues[to].put(key, entry);
        }
        Some(result)
    }

    /// Gives a key a circuit. Only one that has just failed may take the place of a key in trouble.
    pub(super) fn insert(&mut self, key: Key, circuit: Circuit, has_failed: bool, cx: &Context<'_>) {
        if self.len() >= cx.config.max_keys && !self.evict_harmlessly(cx) {
            if !has_failed {
                return;
            }
            self.evict_in_trouble(cx.config.max_keys);
            self.newcomers.push(key);
        }
        self.queues[HEALTHY].put(key, Entry { circuit, used: cx.now });
    }

    pub(super) fn shrink(&mut self, cx: &Context<'_>) {
        while self.len() > cx.config.max_keys {
            if !self.evict_harmlessly(cx) {
                self.queues.iter_mut().find_map(LruCache::pop_lru);
                self.newcomers.clear();
            }
        }
    }

    /// Evicts a key that has expired, or else a healthy one, if there is any.
    fn evict_harmlessly(&mut self, cx: &Context<'_>) -> bool {
        let has_expired = |(_, entry): (_, &Entry)| cx.now.age_of(entry.used) >= cx.config.expiry();
        let expired = self.queues.iter().position(|queue| queue.peek_lru().is_some_and(has_expired));
        self.has_overflowed |= expired.is_none();
        self.queues[expired.unwrap_or(HEALTHY)].pop_lru().is_some()
    }

    fn evict_in_trouble(&mut self, max_keys: usize) {
        self.evictions = (self.evictions + 1) % NEWCOMERS_SHARE;
        let gains_a_place = self.evictions == 0 && self.newcomers.len() < (max_keys / NEWCOMERS_SHARE).max(2);
        while !gains_a_place && !self.newcomers.is_empty() {
            let drawn = self.newcomers.swap_remove(self.rng.random_range(0..self.newcomers.len()));
            if self.queues[FAILING].pop(&drawn).is_some() {
                return;
            }
        }
        let has_older_failing = self.queues[FAILING].len() > self.newcomers.len();
        self.queues[if has_older_failing || self.tripped() == 0 { FAILING } else { TRIPPED }].pop_lru();
    }

    fn len(&self) -> usize {
        self.queues.iter().map(LruCache::len).sum()
    }

    /// How many are open or half-open.
    pub(super) fn tripped(&self) -> usize {
        self.queues[TRIPPED].len()
    }
}
