//! What goes down, from an attempt to the calls inside it.

use std::error::Error;
use std::sync::Arc;

use super::{CONTEXT, FunctionId, Holds, TaskId, task_id, with};
use crate::time::clock::Deadline;

/// All that the attempts around a call have to tell it.
#[derive(Clone)]
pub(crate) struct Told {
    /// `None` outside any attempt.
    task: Option<TaskId>,
    pub(crate) deadline: Option<Deadline>,
    pub(crate) priority: i32,
    pub(crate) runs_once: bool,
    pub(crate) is_committing: bool,
    /// Inside a transaction: whether its classes read an error as one that it cannot commit after.
    pub(crate) spoils_transaction: Option<fn(&(dyn Error + 'static)) -> bool>,
    /// The call is inside one that is held.
    pub(crate) is_held: bool,
    /// The address of the notes of the innermost call that has any.
    pub(crate) owner: usize,
    /// The innermost. It is apart from the others, so that only nested attempts allocate.
    permit: Option<Lent>,
    lists: Option<Arc<Lists>>,
}

#[derive(Clone, Default)]
struct Lists {
    outer_permits: Vec<Lent>,
    probes: Vec<Probing>,
    holds: Vec<Arc<Holds>>,
}

/// A limiter's address, and the hash of a key.
pub(crate) type Gate = (usize, Option<u64>);

/// A limiter's permit, which the calls inside its attempt may borrow.
#[derive(Clone, Copy)]
pub(crate) struct Lent {
    pub(crate) gate: Gate,
    pub(crate) permit: u64,
    pub(crate) age: u64,
}

/// Names the half-open circuit that an attempt probes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Probing {
    pub(crate) breaker: usize,
    pub(crate) generation: u64,
}

impl Told {
    pub(super) const NOTHING: Self = Self {
        task: None,
        deadline: None,
        priority: 0,
        runs_once: false,
        is_committing: false,
        spoils_transaction: None,
        is_held: false,
        owner: 0,
        permit: None,
        lists: None,
    };

    /// For code that is no part of the attempt, but keeps it from ending. It would wait for the permits in vain.
    pub(super) fn only_permits(&self) -> Self {
        let lists = self.lists.as_ref().map(|lists| lists.outer_permits.clone());
        let lists = lists.map(|outer_permits| Arc::new(Lists { outer_permits, ..Lists::default() }));
        Self { permit: self.permit, lists, ..Self::NOTHING }
    }

    /// Takes the permits of `here` in place of its own, since a permit never leaves its thread.
    pub(super) fn with_permits_of(mut self, here: &Self) -> Self {
        self.permit = here.permit;
        if self.lists.is_some() || here.lists.is_some() {
            self.lists().outer_permits =
                here.lists.as_ref().map(|lists| lists.outer_permits.clone()).unwrap_or_default();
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
        self.is_held || self.all_holds().any(|holds| holds.has(function))
    }

    pub(crate) fn release(&self, function: FunctionId) {
        self.all_holds().for_each(|holds| holds.set(function, false));
    }

    pub(crate) fn is_inside(&self, probing: Probing) -> bool {
        self.lists.as_ref().is_some_and(|lists| lists.probes.contains(&probing))
    }

    /// Keeps what is also meant for this task.
    #[inline(never)]
    fn set_aside(&mut self, before: &mut Option<Self>, task: Option<TaskId>) {
        let start = if self.task == task { self.clone() } else { self.only_permits() };
        *before = Some(std::mem::replace(self, start));
    }

    #[inline]
    fn has_holds(&self) -> bool {
        self.lists.as_ref().is_some_and(|lists| !lists.holds.is_empty())
    }

    #[inline]
    fn is_for_this_task(&self) -> bool {
        self.task.is_some_and(|task| task == task_id())
    }
}

#[inline]
pub(crate) fn told() -> Told {
    CONTEXT.with(|context| {
        let told = context.told.borrow();
        if told.is_for_this_task() { told.clone() } else { told.only_permits() }
    })
}

/// Reads a part of [`told`], without a copy of the rest. Outside any attempt, it gives the default.
#[inline]
pub(crate) fn read<Part: Default>(part: impl FnOnce(&Told) -> Part) -> Part {
    with(|context| {
        let told = context.told.borrow();
        if told.is_for_this_task() { part(&told) } else { Part::default() }
    })
}

/// The innermost permit of this gate that the thread holds.
#[inline]
pub(crate) fn lent(gate: Gate) -> Option<Lent> {
    with(|context| {
        let told = context.told.borrow();
        let outer = told.lists.iter().flat_map(|lists| lists.outer_permits.iter().rev());
        told.permit.iter().chain(outer).find(|lent| lent.gate == gate).copied()
    })
}

#[inline]
pub(crate) fn may_be_held() -> bool {
    CONTEXT.with(|context| context.has_holds.get())
}

/// The change lasts until the innermost [`Telling`] ends.
pub(crate) fn amend(change: impl FnOnce(&mut Told)) {
    with(|context| {
        let mut told = context.told.borrow_mut();
        if told.is_for_this_task() {
            change(&mut told);
        }
    });
}

/// While it lives, the calls on this thread are told something else.
pub(crate) struct Telling {
    /// What they were told before, if anything.
    before: Option<Told>,
}

impl Telling {
    /// `change` gets what this task has been told so far.
    #[inline(always)]
    pub(crate) fn new(change: impl FnOnce(&mut Told)) -> Self {
        let mut before = None;
        with(|context| {
            let (mut told, task) = (context.told.borrow_mut(), Some(task_id()));
            if told.task.is_some() {
                told.set_aside(&mut before, task);
            }
            change(&mut told);
            told.task = task;
            context.has_holds.set(told.has_holds());
        });
        Self { before }
    }
}

impl Drop for Telling {
    #[inline]
    fn drop(&mut self) {
        with(|context| {
            let mut told = context.told.borrow_mut();
            match &mut self.before {
                Some(before) => std::mem::swap(&mut *told, before),
                None => *told = Told::NOTHING,
            }
            context.has_holds.set(told.has_holds());
        });
    }
}
