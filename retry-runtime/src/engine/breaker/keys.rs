//! The circuits of a breaker's keys, in bounded memory.
//!
//! Always evicting the longest unused key protects none when too many are polled in turn: each is
//! gone just before it is needed. Never evicting a key in use shuts out a busy one that starts to
//! fail. So when all that are held are in trouble, they keep their places, and newcomers pass
//! through two. One earns a lasting place by coming back twice in a row much sooner than the
//! longest unused key has. Once is not enough: a sweep to and fro does that at each turn.

use lru::LruCache;

use super::circuit::{Circuit, Context};
use crate::engine::key::Key;
use crate::engine::time::clock::Moment;

const PLACES_FOR_NEWCOMERS: usize = 2;
/// With less, keys that are equally busy but come in random order would displace each other.
const MUCH_SOONER: u64 = 4;

const HEALTHY: usize = 0;
const FAILING: usize = 1;
const TRIPPED: usize = 2;

struct Entry {
    circuit: Circuit,
    used: Moment,
    visit: Visit,
}

#[derive(Clone, Copy)]
struct Visit {
    /// The table's `uses` at the key's last use. Unlike a clock, that never stands still.
    last_use: u64,
    /// Whether it came soon after the one before.
    was_soon: bool,
}

pub(super) struct Keys {
    /// By the constants above, so that the longest unused key of each kind is found without a
    /// search.
    queues: [LruCache<Key, Entry>; 3],
    uses: u64,
    /// Oldest first.
    newcomers: Vec<Key>,
    /// Keys that were lately evicted while in trouble.
    evicted: LruCache<Key, Visit>,
    /// Whether a key that had not expired has been evicted.
    pub(super) has_overflowed: bool,
}

impl Keys {
    pub(super) fn new() -> Self {
        Self {
            queues: [
                LruCache::unbounded(),
                LruCache::unbounded(),
                LruCache::unbounded(),
            ],
            uses: 0,
            newcomers: Vec::new(),
            evicted: LruCache::unbounded(),
            has_overflowed: false,
        }
    }

    pub(super) fn peek(&self, key: Key) -> Option<&Circuit> {
        self.queues
            .iter()
            .find_map(|queue| queue.peek(&key))
            .map(|entry| &entry.circuit)
    }

    /// Runs `change` on the key's circuit, if it has one, and marks the key as used.
    pub(super) fn update<R>(
        &mut self,
        key: Key,
        cx: &mut Context<'_>,
        change: impl FnOnce(&mut Circuit, &mut Context<'_>) -> R,
    ) -> Option<R> {
        let (from, entry) = self
            .queues
            .iter_mut()
            .enumerate()
            .find_map(|(at, queue)| Some((at, queue.get_mut(&key)?)))?;
        self.uses += 1;
        (entry.used, entry.visit.last_use) = (cx.now, self.uses);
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
    pub(super) fn insert(
        &mut self,
        key: Key,
        circuit: Circuit,
        has_failed: bool,
        cx: &Context<'_>,
    ) {
        let mut visit = Visit {
            last_use: self.uses,
            was_soon: false,
        };
        if self.len() >= cx.config.max_keys && !self.evict_harmlessly(cx) {
            if !has_failed {
                return;
            }
            let earlier = self.evicted.pop(&key);
            let idle_queue =
                earlier.and_then(|earlier| self.queue_with_key_much_idler_than(earlier));
            visit.was_soon = idle_queue.is_some();
            let evicted =
                match idle_queue.filter(|_| earlier.is_some_and(|earlier| earlier.was_soon)) {
                    Some(queue) => self.queues[queue].pop_lru(),
                    None => self.evict_for_newcomer(key),
                };
            evicted.map(|(evicted, entry)| self.evicted.put(evicted, entry.visit));
            while self.evicted.len() > cx.config.max_keys {
                self.evicted.pop_lru();
            }
        }
        self.queues[HEALTHY].put(
            key,
            Entry {
                circuit,
                used: cx.now,
                visit,
            },
        );
    }

    pub(super) fn shrink(&mut self, cx: &Context<'_>) {
        while self.len() > cx.config.max_keys {
            if !self.evict_harmlessly(cx) {
                self.queues.iter_mut().find_map(LruCache::pop_lru);
            }
        }
    }

    /// Evicts a key that has expired, or else a healthy one, if there is any.
    fn evict_harmlessly(&mut self, cx: &Context<'_>) -> bool {
        let has_expired = |(_, entry): (_, &Entry)| cx.now.age_of(entry.used) >= cx.config.expiry();
        let expired = self
            .queues
            .iter()
            .position(|queue| queue.peek_lru().is_some_and(has_expired));
        self.has_overflowed |= expired.is_none();
        self.queues[expired.unwrap_or(HEALTHY)].pop_lru().is_some()
    }

    fn queue_with_key_much_idler_than(&self, visit: Visit) -> Option<usize> {
        let absence = |visit: Visit| self.uses - visit.last_use;
        let is_much_idler =
            |(_, entry): (&Key, &Entry)| absence(entry.visit) / MUCH_SOONER > absence(visit);
        self.queues
            .iter()
            .position(|queue| queue.peek_lru().is_some_and(is_much_idler))
    }

    fn evict_for_newcomer(&mut self, key: Key) -> Option<(Key, Entry)> {
        let in_trouble = &mut self.queues[FAILING..];
        self.newcomers
            .retain(|newcomer| in_trouble.iter().any(|queue| queue.contains(newcomer)));
        let oldest =
            (self.newcomers.len() >= PLACES_FOR_NEWCOMERS).then(|| self.newcomers.remove(0));
        self.newcomers.push(key);
        in_trouble.iter_mut().find_map(|queue| match oldest {
            Some(oldest) => queue.pop_entry(&oldest),
            None => queue.pop_lru(),
        })
    }

    fn len(&self) -> usize {
        self.queues.iter().map(LruCache::len).sum()
    }

    /// How many are open or half-open.
    pub(super) fn tripped(&self) -> usize {
        self.queues[TRIPPED].len()
    }
}
