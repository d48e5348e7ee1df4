//! The seam through which a test replaces the clock, the timers and the randomness of a thread.
//!
//! Only the feature `testing` can enter a simulation. Without it, all that asks for one is
//! compiled out.

#![cfg_attr(
    not(feature = "testing"),
    allow(dead_code, reason = "only a test enters one")
)]

use std::any::Any;
use std::cell::RefCell;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::moment::Moment;
use super::sleeper::{Blocker, Purpose, Timer};
use crate::engine::attachments::Attachments;
use crate::engine::switches::Switch;
use crate::engine::sync::lock;

pub(crate) trait Simulation: Send + Sync + UnwindSafe + RefUnwindSafe {
    fn now(&self) -> Moment;

    /// A number for jitter and fault rates.
    fn random(&self) -> u64;

    /// Whether idempotency keys come from [`random`](Self::random) too.
    fn seeds_keys(&self) -> bool;

    /// Whether a delay moves the clock instead of taking real time.
    fn skips_waits(&self) -> bool;

    fn timer(&self, purpose: Purpose, duration: Duration) -> Timer;

    /// Says whether the whole time has passed.
    fn block(&self, blocker: &Blocker, purpose: Purpose, duration: Duration) -> bool;

    /// A call has begun (1) or ended (-1).
    fn count_call(&self, change: isize);

    /// The part of a backoff that is really waited. The call's own deadline is charged all of it.
    fn real_part_of_backoff(&self, backoff: Duration, follows_injected_fault: bool) -> Duration;

    /// Whether the guards, which may outlive the simulation, are left as they are. No failure then
    /// counts against them, and no rate is charged or waited for.
    fn spares_guards(&self) -> bool;

    /// Its own copies of the tables that are otherwise the process's.
    fn tables(&self) -> &Attachments;
}

thread_local! {
    static ENTERED: RefCell<Vec<Arc<dyn Simulation>>> = const { RefCell::new(Vec::new()) };
}

static OF_RUNTIMES: Mutex<Vec<(RuntimeId, Arc<dyn Simulation>)>> = Mutex::new(Vec::new());

static ENTRIES_IN_PROCESS: Mutex<usize> = Mutex::new(0);

pub(crate) const ARE_BUILT: bool = cfg!(feature = "testing");

/// Whether any thread is in a simulation.
#[inline]
fn may_be_entered() -> bool {
    ARE_BUILT && Switch::Simulations.is_on()
}

#[inline]
pub(crate) fn is_entered() -> bool {
    current().is_some()
}

/// The simulation that this thread has entered last, or else that of its runtime.
#[inline]
pub(crate) fn current() -> Option<Arc<dyn Simulation>> {
    if may_be_entered() {
        entered_last()
    } else {
        None
    }
}

#[cold]
fn entered_last() -> Option<Arc<dyn Simulation>> {
    let of_thread = ENTERED.try_with(|entered| entered.borrow().last().cloned());
    of_thread.ok().flatten().or_else(of_runtime)
}

fn of_runtime() -> Option<Arc<dyn Simulation>> {
    let runtime = runtime_id()?;
    let of_runtimes = lock(&OF_RUNTIMES);
    let (_, simulation) = of_runtimes.iter().find(|(other, _)| *other == runtime)?;
    Some(simulation.clone())
}

#[cfg(feature = "tokio")]
type RuntimeId = tokio::runtime::Id;
#[cfg(not(feature = "tokio"))]
type RuntimeId = std::convert::Infallible;

fn runtime_id() -> Option<RuntimeId> {
    #[cfg(feature = "tokio")]
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        return Some(runtime.id());
    }
    None
}

fn count_entry(change: isize) {
    let mut entries = lock(&ENTRIES_IN_PROCESS);
    *entries = entries.saturating_add_signed(change);
    Switch::Simulations.set(*entries > 0);
}

/// Reads the process's table or, in a simulation, that simulation's own table of the same type.
pub(crate) fn with_table<T: Any + Default + Send + Sync, R>(
    of_process: &T,
    read: impl FnOnce(&T) -> R,
) -> R {
    match current() {
        Some(simulation) => read(simulation.tables().get_or_init(T::default)),
        None => read(of_process),
    }
}

/// Keeps its thread in a simulation until it is dropped.
pub(crate) struct InSimulation(Arc<dyn Simulation>);

impl InSimulation {
    pub(crate) fn enter(simulation: Arc<dyn Simulation>) -> Self {
        let _ = ENTERED.try_with(|entered| entered.borrow_mut().push(simulation.clone()));
        count_entry(1);
        Self(simulation)
    }
}

impl Drop for InSimulation {
    fn drop(&mut self) {
        // These may be dropped in any order.
        let _ = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            let index = entered
                .iter()
                .rposition(|other| Arc::ptr_eq(other, &self.0));
            index.map(|index| entered.remove(index))
        });
        count_entry(-1);
    }
}

/// Keeps all the tasks of a tokio runtime in a simulation until it is dropped.
#[cfg(all(feature = "chaos", feature = "testing"))]
pub(crate) struct RuntimeInSimulation(Option<RuntimeId>);

#[cfg(all(feature = "chaos", feature = "testing"))]
impl RuntimeInSimulation {
    /// For the runtime of this thread, if it has one. `None` while that is in another simulation.
    pub(crate) fn enter(simulation: Arc<dyn Simulation>) -> Option<Self> {
        let runtime = runtime_id();
        let mut of_runtimes = lock(&OF_RUNTIMES);
        if of_runtimes.iter().any(|(other, _)| Some(*other) == runtime) {
            return None;
        }
        of_runtimes.extend(runtime.map(|runtime| (runtime, simulation)));
        count_entry(1);
        Some(Self(runtime))
    }
}

#[cfg(all(feature = "chaos", feature = "testing"))]
impl Drop for RuntimeInSimulation {
    fn drop(&mut self) {
        lock(&OF_RUNTIMES).retain(|(runtime, _)| Some(*runtime) != self.0);
        count_entry(-1);
    }
}
