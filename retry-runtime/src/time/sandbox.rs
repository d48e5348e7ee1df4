//! What a sandbox replaces, and which thread is in which.

use std::any::Any;
use std::cell::RefCell;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use super::clock::Moment;
use super::host;
use super::virtual_clock::VirtualClock;
use crate::sync::lock;
use crate::watched::Watching;

pub(crate) struct Environment {
    pub(crate) clock: Arc<VirtualClock>,
    /// Set if time is left to the executor. The virtual clock then only holds what was added by hand.
    executor: Option<ExecutorClock>,
    random: Mutex<Xoshiro256PlusPlus>,
    pub(super) seeds_keys: bool,
    locals: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

thread_local! {
    static ENTERED: RefCell<Vec<Arc<Environment>>> = const { RefCell::new(Vec::new()) };
}

static ENTRIES_IN_PROCESS: Mutex<usize> = Mutex::new(0);

#[inline]
pub(crate) fn current() -> Option<Arc<Environment>> {
    if !Watching::Sandboxes.is_on() {
        return None;
    }
    ENTERED.try_with(|entered| entered.borrow().last().cloned()).ok().flatten()
}

/// The clock that waits move instead of sleeping, if this thread has one.
pub(crate) fn skipping_clock() -> Option<Arc<VirtualClock>> {
    current().filter(|sandbox| sandbox.executor.is_none()).map(|sandbox| sandbox.clock.clone())
}

impl Environment {
    pub(crate) fn new(seed: Option<u64>, uses_executor_clock: bool) -> Arc<Self> {
        Arc::new(Self {
            clock: Arc::default(),
            executor: uses_executor_clock.then(ExecutorClock::start),
            random: Mutex::new(Xoshiro256PlusPlus::seed_from_u64(seed.unwrap_or(0))),
            seeds_keys: seed.is_some(),
            locals: Mutex::default(),
        })
    }

    pub(crate) fn enter(self: &Arc<Self>) -> Inside {
        let _ = ENTERED.try_with(|entered| entered.borrow_mut().push(self.clone()));
        let mut entries = lock(&ENTRIES_IN_PROCESS);
        *entries += 1;
        Watching::Sandboxes.set(true);
        Inside(self.clone())
    }

    fn leave(self: &Arc<Self>) {
        // Guards may be dropped in any order.
        let _ = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            entered.iter().rposition(|other| Arc::ptr_eq(other, self)).map(|index| entered.remove(index))
        });
        let mut entries = lock(&ENTRIES_IN_PROCESS);
        *entries -= 1;
        Watching::Sandboxes.set(*entries > 0);
    }

    pub(crate) fn now(&self) -> Moment {
        self.clock.now().plus(self.executor.as_ref().map(ExecutorClock::elapsed).unwrap_or_default())
    }

    pub(super) fn random(&self) -> u64 {
        lock(&self.random).next_u64()
    }

    /// This sandbox's own `T`, which is how a later layer keeps its state apart.
    pub(crate) fn local<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut locals = lock(&self.locals);
        find(&locals).unwrap_or_else(|| {
            let made = Arc::<T>::default();
            locals.push(made.clone());
            made
        })
    }

    /// The same, if anyone has asked for it.
    #[cfg(feature = "chaos")]
    pub(crate) fn existing<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        find(&lock(&self.locals))
    }
}

fn find<T: Send + Sync + 'static>(locals: &[Arc<dyn Any + Send + Sync>]) -> Option<Arc<T>> {
    locals.iter().find_map(|local| local.clone().downcast().ok())
}

/// Keeps its thread in a sandbox.
pub(crate) struct Inside(pub(crate) Arc<Environment>);

impl Drop for Inside {
    fn drop(&mut self) {
        self.0.leave();
    }
}

/// The clock of the runtime in which a sandbox was made, from any thread.
struct ExecutorClock {
    start: Moment,
    #[cfg(feature = "tokio")]
    runtime: std::panic::AssertUnwindSafe<Option<tokio::runtime::Handle>>,
}

impl ExecutorClock {
    fn start() -> Self {
        Self {
            start: host::now(),
            #[cfg(feature = "tokio")]
            runtime: std::panic::AssertUnwindSafe(tokio::runtime::Handle::try_current().ok()),
        }
    }

    fn elapsed(&self) -> Duration {
        #[cfg(feature = "tokio")]
        let _inside = tokio::runtime::Handle::try_current()
            .is_err_and(|error| error.is_missing_context())
            .then(|| self.runtime.as_ref().map(tokio::runtime::Handle::enter));
        host::now().since(self.start)
    }
}
