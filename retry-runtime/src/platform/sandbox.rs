//! What a sandbox replaces, and which thread is in which.

use std::any::Any;
use std::cell::RefCell;
use std::sync::{Arc, Mutex};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use super::clock::{self, Moment};
use super::switches::Switch;
use super::sync::lock;
use super::virtual_clock::VirtualClock;

pub(crate) struct Environment {
    pub(crate) clock: Arc<VirtualClock>,
    /// Set if time is left to the executor. The virtual clock then only holds what was added by hand.
    executor_start: Option<Moment>,
    rng: Mutex<Xoshiro256PlusPlus>,
    locals: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

thread_local! {
    static ENTERED: RefCell<Vec<Arc<Environment>>> = const { RefCell::new(Vec::new()) };
}

static ENTRIES_IN_PROCESS: Mutex<usize> = Mutex::new(0);

#[inline]
pub(crate) fn current() -> Option<Arc<Environment>> {
    if !Switch::Sandboxes.is_on() {
        return None;
    }
    ENTERED.try_with(|entered| entered.borrow().last().cloned()).ok().flatten()
}

/// The clock that waits move instead of sleeping, if this thread has one.
pub(crate) fn skipping_clock() -> Option<Arc<VirtualClock>> {
    current().filter(|sandbox| sandbox.executor_start.is_none()).map(|sandbox| sandbox.clock.clone())
}

impl Environment {
    pub(crate) fn new(seed: u64, uses_executor_clock: bool) -> Arc<Self> {
        Arc::new(Self {
            clock: Arc::default(),
            executor_start: uses_executor_clock.then(clock::executor_now),
            rng: Mutex::new(Xoshiro256PlusPlus::seed_from_u64(seed)),
            locals: Mutex::default(),
        })
    }

    pub(crate) fn enter(self: &Arc<Self>) {
        let _ = ENTERED.try_with(|entered| entered.borrow_mut().push(self.clone()));
        let mut entries = lock(&ENTRIES_IN_PROCESS);
        *entries += 1;
        Switch::Sandboxes.set(true);
    }

    pub(crate) fn leave(self: &Arc<Self>) {
        // Guards may be dropped in any order.
        let _ = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            entered.iter().rposition(|other| Arc::ptr_eq(other, self)).map(|index| entered.remove(index))
        });
        let mut entries = lock(&ENTRIES_IN_PROCESS);
        *entries -= 1;
        Switch::Sandboxes.set(*entries > 0);
    }

    pub(crate) fn now(&self) -> Moment {
        self.clock.now().plus(self.executor_start.map(|start| clock::executor_now().since(start)).unwrap_or_default())
    }

    pub(super) fn random(&self) -> u64 {
        lock(&self.rng).next_u64()
    }

    /// This sandbox's own `T`, which is how a later layer keeps its state apart.
    pub(crate) fn local<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut locals = lock(&self.locals);
        locals.iter().find_map(|local| local.clone().downcast().ok()).unwrap_or_else(|| {
            let made = Arc::<T>::default();
            locals.push(made.clone());
            made
        })
    }
}
