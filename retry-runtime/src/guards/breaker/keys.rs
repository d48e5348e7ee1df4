//! The circuits of a breaker's keys, in bounded memory.

use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

use lru::LruCache;

use super::circuit::Circuit;

/// Only a hash is kept: a long key costs no more than a short one, and no key can end up in a log.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key(u64);

impl Key {
    pub(crate) fn of(key: &(impl Hash + ?Sized)) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(HASHER.hash_one(key))
    }
}

/// Two queues, so that the closed key that was unused for longest is found without a search.
pub(super) struct Keys {
    closed: LruCache<Key, Circuit>,
    tripped: LruCache<Key, Circuit>,
}

impl Keys {
    pub(super) fn new() -> Self {
        Self { closed: LruCache::unbounded(), tripped: LruCache::unbounded() }
    }

    pub(super) fn peek(&self, key: Key) -> Option<&Circuit> {
        self.closed.peek(&key).or_else(|| self.tripped.peek(&key))
    }

    /// Runs `change` on the key's circuit, if it has one, and marks the key as used.
    pub(super) fn update<R>(&mut self, key: Key, change: impl FnOnce(&mut Circuit) -> R) -> Option<R> {
        let was_closed = !self.tripped.contains(&key);
        let (home, other) =
            if was_closed { (&mut self.closed, &mut self.tripped) } else { (&mut self.tripped, &mut self.closed) };
        let circuit = home.get_mut(&key)?;
        let result = change(circuit);
        if circuit.is_closed() != was_closed {
            other.put(key, home.pop(&key)?);
        }
        Some(result)
    }

    pub(super) fn insert_closed(&mut self, key: Key, circuit: Circuit, max_keys: usize) {
        self.shrink_to(max_keys.saturating_sub(1));
        self.closed.put(key, circuit);
    }

    pub(super) fn shrink_to(&mut self, max_keys: usize) {
        while self.closed.len() + self.tripped.len() > max_keys {
            self.closed.pop_lru().or_else(|| self.tripped.pop_lru());
        }
    }

    /// How many are open or half-open.
    pub(super) fn tripped(&self) -> usize {
        self.tripped.len()
    }
}
