use std::hash::{Hash, Hasher};
use std::num::NonZeroU64;

/// Only a hash is kept: a long key costs no more than a short one, and no key can end up in a log.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[allow(
    missing_debug_implementations,
    reason = "public only to generated code"
)]
pub struct Key(NonZeroU64);

impl Key {
    /// The key of this value.
    #[allow(
        deprecated,
        reason = "a fleet compares keys, and `DefaultHasher` may differ between versions of Rust"
    )]
    pub fn of(key: &(impl Hash + ?Sized)) -> Self {
        let mut hasher = std::hash::SipHasher::new();
        key.hash(&mut hasher);
        Self::with_hash(hasher.finish())
    }

    pub(crate) fn with_hash(hash: u64) -> Self {
        Self(NonZeroU64::new(hash).unwrap_or(NonZeroU64::MIN))
    }

    pub(crate) fn hash_value(self) -> u64 {
        self.0.get()
    }
}
