//! Which functions are held to one attempt, so that retries add up and do not multiply.

use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::sync::lock;

/// The address of something that stands for one use of a macro, or for one layer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FunctionId(usize);

impl FunctionId {
    pub(crate) fn of<T: ?Sized>(owner: &T) -> Self {
        Self(std::ptr::from_ref(owner).addr())
    }
}

/// Each is held until it succeeds or progresses.
#[derive(Default)]
pub(crate) struct Holds {
    is_for_all: bool,
    /// Those that are held or, if it is for all, those that no longer are.
    listed: Mutex<BTreeSet<FunctionId>>,
}

impl Holds {
    pub(crate) fn for_all() -> Self {
        Self { is_for_all: true, listed: Mutex::default() }
    }

    pub(crate) fn set(&self, function: FunctionId, is_held: bool) {
        let mut listed = lock(&self.listed);
        if is_held == self.is_for_all {
            listed.remove(&function)
        } else {
            listed.insert(function)
        };
    }

    pub(super) fn has(&self, function: FunctionId) -> bool {
        lock(&self.listed).contains(&function) != self.is_for_all
    }
}
