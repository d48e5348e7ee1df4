//! What goes down, from an attempt to the calls inside it.

#![allow(
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::holds::{FunctionId, Holds};
use super::lease::{Gate, Lease, Lent};
use super::task::{TaskId, task_id};
use crate::engine::reading::Reader;
use crate::engine::time::moment::{Deadline, Moment};

struct OnThread {
    /// It is left as it is between attempts, except that its lists are dropped.
    inherited: RefCell<Inherited>,
    // Whether `inherited` means anything, and has any lists. These can be read without a borrow.
    is_in_use: Cell<bool>,
    has_lists: Cell<bool>,
}

thread_local! {
    /// Without a destructor, it also serves a thread that is dropping
    /// its locals.
    static ON_THREAD: ManuallyDrop<OnThread> = const {
        ManuallyDrop::new(OnThread {
            inherited: RefCell::new(Inherited::NOTHING),
            is_in_use: Cell::new(false),
            has_lists: Cell::new(false),
        })
    };
}

/// `LocalKey::with` would not be inlined.
#[inline(always)]
fn with<R: Default>(use_it: impl FnOnce(&OnThread) -> R) -> R {
    ON_THREAD
        .try_with(|thread| use_it(thread))
        .unwrap_or_default()
}

/// All that a call inherits from the attempts around it.
#[derive(Clone)]
pub struct Inherited {
    /// All but the permits means nothing to any other task.
    task: TaskId,
    /// The soonest of all. It stops retries and shortens their timeouts, and never cuts a first
    /// attempt short.
    pub(crate) deadline: Option<Deadline>,
    /// The soonest at which a caller's `timeout` drops its attempt, and with that the calls
    /// inside.
    pub(crate) cutoff: Option<Deadline>,
    /// The end of a deadline that another process has set. Running out of that says nothing about
    /// a service.
    pub(crate) outside_deadline: Option<Moment>,
    pub(crate) priority: i32,
    pub(crate) runs_once: bool,
    /// Inside a transaction: its classes, which tell an error that it cannot commit after.
    pub(crate) transaction: Option<Reader>,
    /// The innermost. It is apart from the others, so that only nested attempts allocate.
    permit: Option<Lent>,
    lists: Option<Arc<Lists>>,
}

#[derive(Clone, Default)]
struct Lists {
    outer_permits: Vec<Lent>,
    /// The permits of attempts on other threads or tasks, the innermost first.
    leases: Vec<Lease>,
    probes: Vec<Probing>,
    holds: Vec<Arc<Holds>>,
}

/// Names the half-open circuit that an attempt probes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Probing {
    pub(crate) breaker: usize,
    pub(crate) generation: u64,
}

impl Inherited {
    pub(super) const NOTHING: Self = Self {
        task: None,
        deadline: None,
        cutoff: None,
        outside_deadline: None,
        priority: 0,
        runs_once: false,
        transaction: None,
        permit: None,
        lists: None,
    };

    /// For code that is no part of the attempt, but keeps it from ending. It would wait for the
    /// permits in vain.
    pub(super) fn only_permits(&self) -> Self {
        let lists = self.lists.as_ref().map(|lists| {
            Arc::new(Lists {
                outer_permits: lists.outer_permits.clone(),
                leases: lists.leases.clone(),
                ..Lists::default()
            })
        });
        Self {
            permit: self.permit,
            lists,
            ..Self::NOTHING
        }
    }

    /// For another task or thread, which may outlast the permits of this one.
    pub(super) fn with_permits_leased(mut self) -> Self {
        let earlier = self.leases().filter(|lease| lease.permit().is_some());
        let taken = self.own_permits().filter_map(Lease::take);
        let leases = Vec::from_iter(taken.chain(earlier.cloned()));
        self.permit = None;
        if self.lists.is_some() || !leases.is_empty() {
            let lists = self.lists();
            lists.outer_permits.clear();
            lists.leases = leases;
        }
        self
    }

    /// The permits that this thread holds, the innermost first.
    fn own_permits(&self) -> impl Iterator<Item = Lent> {
        let outer = self
            .lists
            .iter()
            .flat_map(|lists| lists.outer_permits.iter().rev());
        self.permit.iter().chain(outer).copied()
    }

    fn leases(&self) -> impl Iterator<Item = &Lease> {
        self.lists.iter().flat_map(|lists| &lists.leases)
    }

    /// Takes the permits that the thread holds in `here`.
    pub(super) fn with_permits_of(mut self, here: &Self) -> Self {
        self.permit = here.permit;
        if here.lists.is_some() {
            self.lists().outer_permits = here
                .lists
                .as_ref()
                .map(|lists| lists.outer_permits.clone())
                .unwrap_or_default();
        }
        self
    }

    fn lists(&mut self) -> &mut Lists {
        Arc::make_mut(self.lists.get_or_insert_default())
    }

    #[inline]
    pub(crate) fn lend(&mut self, permit: Lent) {
        if let Some(outer) = self.permit {
            self.add_outer_permit(outer);
        }
        self.permit = Some(permit);
    }

    #[inline(never)]
    fn add_outer_permit(&mut self, outer: Lent) {
        self.lists().outer_permits.push(outer);
    }

    #[cold]
    pub(crate) fn add_probe(&mut self, probing: Probing) {
        self.lists().probes.push(probing);
    }

    #[cold]
    pub(crate) fn add_holds(&mut self, holds: Arc<Holds>) {
        self.lists().holds.push(holds);
    }

    fn all_holds(&self) -> impl Iterator<Item = &Arc<Holds>> {
        self.lists.iter().flat_map(|lists| &lists.holds)
    }

    pub(crate) fn holds(&self, function: FunctionId) -> bool {
        self.all_holds().any(|holds| holds.has(function))
    }

    pub(crate) fn has_freed(&self, function: FunctionId) -> bool {
        self.all_holds().any(|holds| holds.has_freed(function))
    }

    pub(crate) fn note_success(&self, function: FunctionId) {
        for holds in self.all_holds() {
            holds.note_success(function);
        }
    }

    pub(crate) fn note_give_up(&self, function: FunctionId) {
        for holds in self.all_holds() {
            holds.note_give_up(function);
        }
    }

    /// For `fallback` and `on_doubt`, which often run because the time or the retries have run out.
    pub(crate) fn lift_limits(&mut self) {
        self.deadline = None;
        self.cutoff = None;
        self.runs_once = false;
        if self.has_holds() {
            self.lists().holds.clear();
        }
    }

    pub(crate) fn is_inside(&self, probing: Probing) -> bool {
        self.lists
            .as_ref()
            .is_some_and(|lists| lists.probes.contains(&probing))
    }

    #[inline]
    fn has_holds(&self) -> bool {
        self.lists
            .as_ref()
            .is_some_and(|lists| !lists.holds.is_empty())
    }

    #[inline]
    fn is_for_this_task(&self) -> bool {
        self.task == task_id()
    }
}

pub(crate) fn inherited() -> Inherited {
    ON_THREAD.with(|thread| match &*thread.inherited.borrow() {
        _ if !thread.is_in_use.get() => Inherited::NOTHING,
        inherited if inherited.is_for_this_task() => inherited.clone(),
        inherited => inherited.only_permits(),
    })
}

/// Whether the calls on this thread may inherit anything.
#[inline]
pub(super) fn is_in_use() -> bool {
    with(|thread| thread.is_in_use.get())
}

/// Reads a part of [`inherited`], without a copy of the rest. Outside any attempt, it gives the
/// default.
#[inline]
pub(crate) fn read<Part: Default>(part: impl FnOnce(&Inherited) -> Part) -> Part {
    if is_in_use() {
        read_in_use(part)
    } else {
        Part::default()
    }
}

#[inline(never)]
fn read_in_use<Part: Default>(part: impl FnOnce(&Inherited) -> Part) -> Part {
    with(|thread| {
        let inherited = thread.inherited.borrow();
        if inherited.is_for_this_task() {
            part(&inherited)
        } else {
            Part::default()
        }
    })
}

/// The innermost permit of this gate that the thread holds, or has a lease on.
#[inline]
pub(crate) fn lent(gate: Gate) -> Option<Lent> {
    is_in_use().then(|| lent_in_use(gate))?
}

fn lent_in_use(gate: Gate) -> Option<Lent> {
    with(|thread| {
        let inherited = thread.inherited.borrow();
        let leased = inherited.leases().filter_map(Lease::permit);
        inherited
            .own_permits()
            .chain(leased)
            .find(|lent| lent.gate == gate)
    })
}

#[inline]
pub(crate) fn may_be_held() -> bool {
    with(|thread| thread.has_lists.get())
}

/// While it lives, the calls on this thread inherit something else.
pub(crate) struct Inheritance {
    /// What they inherited before, if anything. Its own destructor would be called even for
    /// `None`.
    before: ManuallyDrop<Option<Inherited>>,
}

impl Inheritance {
    /// `change` gets what this task has inherited so far.
    pub(crate) fn new(change: impl FnOnce(&mut Inherited)) -> Self {
        let mut inheritance = Self::unused();
        inheritance.begin(task_id(), change);
        inheritance
    }

    /// With [`begin`](Self::begin), it is filled in where it stays, which is cheaper than a move.
    #[inline(always)]
    pub(crate) fn unused() -> Self {
        Self {
            before: ManuallyDrop::new(None),
        }
    }

    #[inline(always)]
    pub(crate) fn begin(&mut self, task: TaskId, change: impl FnOnce(&mut Inherited)) {
        if with(|thread| thread.is_in_use.replace(true)) {
            return self.begin_inside_another(task, change);
        }
        change_on_thread(task, |inherited| {
            // There are no lists to drop, which the optimizer does not know.
            std::mem::forget(std::mem::replace(inherited, Inherited::NOTHING));
            change(inherited);
        });
    }

    #[inline(never)]
    fn begin_inside_another(&mut self, task: TaskId, change: impl FnOnce(&mut Inherited)) {
        change_on_thread(task, |inherited| {
            let start = if inherited.task == task {
                inherited.clone()
            } else {
                inherited.only_permits()
            };
            *self.before = Some(std::mem::replace(inherited, start));
            change(inherited);
        });
    }

    #[inline(never)]
    fn put_back(&mut self) {
        with(|thread| thread.is_in_use.set(self.before.is_some()));
        let before = self.before.take().unwrap_or(Inherited::NOTHING);
        change_on_thread(before.task, |inherited| *inherited = before);
    }
}

#[inline(always)]
fn change_on_thread(task: TaskId, change: impl FnOnce(&mut Inherited)) {
    with(
        #[inline(always)]
        |thread| {
            let mut inherited = thread.inherited.borrow_mut();
            change(&mut inherited);
            inherited.task = task;
            thread.has_lists.set(inherited.lists.is_some());
        },
    );
}

impl Drop for Inheritance {
    #[inline(always)]
    fn drop(&mut self) {
        if self.before.is_some() || with(|thread| thread.has_lists.get()) {
            self.put_back();
        } else {
            with(|thread| thread.is_in_use.set(false));
        }
    }
}
