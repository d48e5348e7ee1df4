//! Lets a task borrow a limiter's permit for as long as the attempt that spawned it holds that.
//!
//! A `RetryContext` takes a `Lease` on each permit of its thread. The other end of the lease waits
//! on that thread, and the permit's owner collects it as soon as the body yields. The owner drops
//! those ends before it gives the permit back, which ends the leases.

use std::cell::{Cell, RefCell};
use std::num::NonZeroUsize;
use std::sync::{Arc, Weak};

use crate::engine::key::Key;

/// A limiter's address, and a key.
pub(crate) type Gate = (NonZeroUsize, Option<Key>);

/// A limiter's permit, which the calls inside its attempt may borrow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Lent {
    pub(crate) gate: Gate,
    pub(crate) permit: u64,
    pub(crate) age: u64,
}

thread_local! {
    static UNCOLLECTED: RefCell<Vec<(Lent, Arc<()>)>> = const { RefCell::new(Vec::new()) };
    /// It is apart, since a thread-local without a destructor is quicker to read.
    static HAS_UNCOLLECTED: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone)]
pub(super) struct Lease {
    lent: Lent,
    owner: Weak<()>,
}

impl Lease {
    /// The permit has to be one that this thread holds. `None` if the thread is ending.
    pub(super) fn take(lent: Lent) -> Option<Self> {
        let find_or_add = |uncollected: &RefCell<Vec<(Lent, Arc<()>)>>| {
            let mut uncollected = uncollected.borrow_mut();
            if let Some((_, end)) = uncollected.iter().find(|(other, _)| *other == lent) {
                return Arc::downgrade(end);
            }
            let end = Arc::new(());
            let owner = Arc::downgrade(&end);
            uncollected.push((lent, end));
            HAS_UNCOLLECTED.set(true);
            owner
        };
        let owner = UNCOLLECTED.try_with(find_or_add).ok()?;
        Some(Self { lent, owner })
    }

    /// `None` once the lease has ended.
    pub(super) fn permit(&self) -> Option<Lent> {
        (self.owner.strong_count() > 0).then_some(self.lent)
    }
}

/// The owner's ends of the leases on one permit.
#[derive(Default)]
pub(crate) struct Leases(Vec<Arc<()>>);

impl Leases {
    /// Takes those that the body has just given out on this thread.
    #[inline]
    pub(crate) fn collect(&mut self, lent: impl FnOnce() -> Lent) {
        if HAS_UNCOLLECTED.get() {
            self.collect_from_thread(lent());
        }
    }

    #[cold]
    fn collect_from_thread(&mut self, lent: Lent) {
        // Only when the list would grow, so that each lease costs constant time.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|end| Arc::weak_count(end) > 0);
            self.0.reserve(self.0.len());
        }
        let _ = UNCOLLECTED.try_with(|uncollected| {
            let mut uncollected = uncollected.borrow_mut();
            if let Some(index) = uncollected.iter().position(|(other, _)| *other == lent) {
                self.0.push(uncollected.swap_remove(index).1);
            }
            HAS_UNCOLLECTED.set(!uncollected.is_empty());
        });
    }

    #[inline]
    pub(crate) fn end(&mut self, lent: impl FnOnce() -> Lent) {
        self.collect(lent);
        self.0.clear();
    }
}
