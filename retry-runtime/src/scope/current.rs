//! The innermost attempt on this thread: entering it, and reporting to it.

use std::cell::Cell;
use std::error::Error;
use std::sync::Arc;

use super::reports::Contents;
use super::{FunctionId, OnThread, Reports, TaskId, task_id, with};
use crate::failure::Failure;

/// Reads one link of an error's chain by the classes in a call's `on`.
pub(crate) type Classes = fn(&(dyn Error + 'static)) -> Option<Failure>;

/// What is known of the innermost attempt, apart from its reports.
#[derive(Clone, Copy)]
pub(super) struct Innermost {
    /// It means nothing to any other task.
    task: TaskId,
    /// `None` outside any attempt, where nobody listens to reports.
    pub(super) classes: Option<Classes>,
    pub(super) function: FunctionId,
    /// Whether this is a part of the step of a commit, at any depth.
    is_in_commit: bool,
    pub(super) is_idempotent: bool,
}

impl Default for Innermost {
    fn default() -> Self {
        Self::NONE
    }
}

impl Innermost {
    pub(super) const NONE: Self =
        Self { task: None, classes: None, function: FunctionId::NONE, is_in_commit: false, is_idempotent: false };
    pub(super) const WITHOUT_CLASSES: Self = Self { classes: Some(|_| None), ..Self::NONE };

    /// The attempt that the running task is in.
    pub(super) fn get() -> Self {
        with(|thread| Some(thread.innermost.get()).filter(|innermost| innermost.task == task_id()).unwrap_or_default())
    }

    /// Enters an attempt of a call, inside whatever the task is in.
    #[inline(always)]
    pub(super) fn enter_attempt(
        function: FunctionId,
        classes: Classes,
        is_idempotent: bool,
        reports: &mut Option<Arc<Reports>>,
    ) -> Self {
        let task = task_id();
        with(|thread| {
            let outer = thread.innermost.get();
            swap_reports(thread, reports);
            let may_be_in_commit = outer.is_in_commit || reports.is_some();
            let is_in_commit = may_be_in_commit && !is_idempotent && outer.task == task && outer.commits(reports);
            thread.innermost.set(Self { task, classes: Some(classes), function, is_in_commit, is_idempotent });
            outer
        })
    }

    /// Enters this attempt in place of the thread's own.
    pub(super) fn enter(self, reports: &mut Option<Arc<Reports>>) -> Self {
        with(|thread| {
            swap_reports(thread, reports);
            thread.innermost.replace(Self { task: task_id(), ..self })
        })
    }

    /// Goes back to the attempt that entering gave. Meanwhile `reports` has held those of that outer attempt.
    #[inline(always)]
    pub(super) fn go_back(self, reports: &mut Option<Arc<Reports>>) {
        with(|thread| {
            swap_reports(thread, reports);
            thread.innermost.set(self);
        });
    }

    #[inline(never)]
    fn commits(self, reports: &Option<Arc<Reports>>) -> bool {
        self.is_in_commit || reports.as_ref().is_some_and(|reports| reports.is_committing())
    }
}

#[inline(always)]
fn swap_reports(thread: &OnThread, reports: &mut Option<Arc<Reports>>) {
    thread.reports.swap(Cell::from_mut(reports));
}

/// Lends out the thread's reports. `use_them` must not enter a scope.
fn with_reports<R: Default>(use_them: impl FnOnce(&mut Option<Arc<Reports>>) -> R) -> R {
    with(|thread| {
        let mut reports = thread.reports.take();
        let result = use_them(&mut reports);
        thread.reports.set(reports);
        result
    })
}

/// While it lives, the thread is in another attempt, or in none.
pub(super) struct Entered {
    outer: Innermost,
    outer_reports: Option<Arc<Reports>>,
}

impl Entered {
    pub(super) fn new(attempt: Innermost, mut reports: Option<Arc<Reports>>) -> Self {
        Self { outer: attempt.enter(&mut reports), outer_reports: reports }
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        self.outer.go_back(&mut self.outer_reports);
    }
}

/// The reports of the innermost attempt, if there is one. The first to ask allocates them.
pub(super) fn reports() -> Option<Arc<Reports>> {
    Innermost::get().classes?;
    with_reports(|reports| reports.get_or_insert_with(Reports::new).nearest_open())
}

/// Reports to the innermost attempt, if there is one.
pub(crate) fn report(change: impl FnOnce(&mut Contents)) {
    if let Some(reports) = reports() {
        reports.change(change);
    }
}

/// Whether the innermost attempt is one of this function.
pub(crate) fn is_directly_in(function: FunctionId) -> bool {
    Innermost::get().function == function
}

/// Whether the running code is a part of a commit: in the step of a `commit!`, or after a `committing()`.
pub(crate) fn is_in_commit() -> bool {
    let innermost = Innermost::get();
    innermost.is_in_commit || innermost.classes.is_some() && with_reports(|reports| innermost.commits(reports))
}

/// Runs the step of a `commit!`, or one poll of it. Only what runs inside is a part of that commit.
pub(crate) fn in_commit_step<R>(step: impl FnOnce() -> R) -> R {
    let _entered = Entered::new(Innermost { is_in_commit: true, ..Innermost::get() }, reports());
    step()
}
