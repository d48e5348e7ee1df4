//! The innermost attempt on this thread: entering it, and reporting to it.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::holds::FunctionId;
use super::reports::{Contents, Reports};
use super::task::{TaskId, task_id};
use crate::engine::reading::Reader;

struct OnThread {
    innermost: Cell<Option<Innermost>>,
    /// Those of the innermost call, once it has any. They are `None` whenever `innermost` is.
    reports: Cell<Option<Arc<Reports>>>,
}

thread_local! {
    /// It is empty between attempts. Without a destructor, it also serves a thread that is dropping
    /// its locals.
    static ON_THREAD: ManuallyDrop<OnThread> = const {
        ManuallyDrop::new(OnThread { innermost: Cell::new(None), reports: Cell::new(None) })
    };
}

/// `LocalKey::with` would not be inlined.
#[inline(always)]
fn with<R: Default>(use_it: impl FnOnce(&OnThread) -> R) -> R {
    ON_THREAD.try_with(|thread| use_it(thread)).unwrap_or_default()
}

/// What is known of the innermost attempt, apart from its reports.
#[derive(Clone, Copy)]
pub(super) struct Innermost {
    /// The attempt means nothing to any other task.
    pub(super) task: TaskId,
    /// The classes in its `on`. They are `None` outside any attempt, where nobody takes reports.
    pub(super) classes: Option<Reader>,
    pub(super) function: FunctionId,
    /// Whether this is a part of the step of a commit, at any depth.
    pub(super) is_in_commit: bool,
    pub(super) is_idempotent: bool,
}

impl Innermost {
    pub(super) const NONE: Self = Self {
        task: None,
        classes: None,
        function: FunctionId::NONE,
        is_in_commit: false,
        is_idempotent: false,
    };
    pub(super) const WITHOUT_CLASSES: Self = Self { classes: Some(|_| None), ..Self::NONE };

    /// The attempt that the running task is in.
    #[inline]
    pub(super) fn get() -> Self {
        let innermost = with(|thread| thread.innermost.get());
        innermost.filter(|innermost| innermost.task == task_id()).unwrap_or(Self::NONE)
    }

    /// Enters this attempt inside whatever the thread is in, and gives that. Until [`leave`],
    /// `reports` holds the outer attempt's in place of its own.
    #[inline(always)]
    pub(super) fn enter(self, reports: &mut Option<Arc<Reports>>) -> Option<Self> {
        let outer = with(|thread| thread.innermost.replace(Some(self)));
        if outer.is_some() || reports.is_some() {
            swap_reports(reports);
        }
        outer
    }

    fn commits(self, reports: &Option<Arc<Reports>>) -> bool {
        self.is_in_commit || reports.as_ref().is_some_and(|reports| reports.is_committing())
    }
}

/// An attempt that starts during a commit of the `outer` one is a part of that commit.
#[inline(never)]
pub(super) fn inherit_commit(outer: &Innermost, outer_reports: &Option<Arc<Reports>>) {
    with(|thread| {
        let Some(inner) = thread.innermost.get() else { return };
        if !inner.is_idempotent && inner.task == outer.task && outer.commits(outer_reports) {
            thread.innermost.set(Some(Innermost { is_in_commit: true, ..inner }));
        }
    });
}

/// Goes back to the `outer` attempt, and says whether the one that is left has any reports.
#[inline(always)]
pub(super) fn leave(outer: Option<Innermost>, reports: &mut Option<Arc<Reports>>) -> bool {
    with(|thread| thread.innermost.set(outer));
    if outer.is_none() && with_reports(|reports| reports.is_none()) {
        return false;
    }
    swap_reports(reports);
    reports.is_some()
}

#[inline(always)]
fn swap_reports(reports: &mut Option<Arc<Reports>>) {
    with(|thread| thread.reports.swap(Cell::from_mut(reports)));
}

/// Lends out the thread's reports. `use_them` must not enter a scope.
#[inline(always)]
fn with_reports<R: Default>(use_them: impl FnOnce(&mut Option<Arc<Reports>>) -> R) -> R {
    with(|thread| {
        let mut reports = ManuallyDrop::new(thread.reports.take());
        let result = use_them(&mut reports);
        thread.reports.swap(Cell::from_mut(&mut reports));
        result
    })
}

/// While it lives, the thread is in another attempt, or in none.
pub(super) struct Entered {
    outer: Option<Innermost>,
    outer_reports: Option<Arc<Reports>>,
}

impl Entered {
    pub(super) fn new(attempt: Innermost, mut reports: Option<Arc<Reports>>) -> Self {
        let outer = Innermost { task: task_id(), ..attempt }.enter(&mut reports);
        Self { outer, outer_reports: reports }
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        leave(self.outer, &mut self.outer_reports);
    }
}

/// The reports of the innermost attempt, if there is one. The first to ask allocates them.
#[inline]
pub(super) fn reports() -> Option<Arc<Reports>> {
    Innermost::get().classes?;
    with_reports(|reports| reports.get_or_insert_with(Reports::new).nearest_open())
}

/// Reports to the innermost attempt, if there is one.
#[inline]
pub(crate) fn report(change: impl FnOnce(&mut Contents)) {
    if let Some(reports) = reports() {
        reports.change(change);
    }
}

/// Whether the innermost attempt is one of this function.
pub(crate) fn is_directly_in(function: FunctionId) -> bool {
    Innermost::get().function == function
}

/// Whether the running code is a part of a commit: in the step of a `commit!`, or after a
/// `committing()`.
#[inline]
pub(crate) fn is_in_commit() -> bool {
    let innermost = Innermost::get();
    let is_in_attempt = innermost.classes.is_some();
    innermost.is_in_commit || is_in_attempt && with_reports(|reports| innermost.commits(reports))
}

/// Runs the step of a `commit!`, or one poll of it. Only what runs inside is a part of that commit.
pub(crate) fn in_commit_step<R>(step: impl FnOnce() -> R) -> R {
    let _entered = Entered::new(Innermost { is_in_commit: true, ..Innermost::get() }, reports());
    step()
}
