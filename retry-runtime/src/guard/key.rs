use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

/// Only a hash is kept: a long key costs no more than a short one, and no key can end up in a log.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key(u64);

impl Key {
    pub(crate) fn of(key: &(impl Hash + ?Sized)) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(HASHER.hash_one(key))
    }

    pub(crate) fn hash_value(self) -> u64 {
        self.0
    }
}
