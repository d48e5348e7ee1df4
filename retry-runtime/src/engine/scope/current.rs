//! The innermost attempt on this thread: entering it, and reporting to it.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::holds::FunctionId;
use super::reports::{Contents, Reports};
use super::task::{TaskId, task_id};
use crate::engine::reading::Reader;

/// The fields of [`Innermost`] have a cell each, so that the commonest attempt only has to set
/// two.
struct OnThread {
    /// `None` while the thread is *vacant*, which is when it is in no attempt. The flags are then
    /// false, and there are no classes and no reports.
    function: Cell<Option<FunctionId>>,
    task: Cell<TaskId>,
    classes: Cell<Option<Reader>>,
    is_in_commit: Cell<bool>,
    is_idempotent: Cell<bool>,
    /// Those of the innermost call, once it has any.
    reports: Cell<Option<Arc<Reports>>>,
}

thread_local! {
    /// Without a destructor, it also serves a thread that is dropping its locals.
    static ON_THREAD: ManuallyDrop<OnThread> = const {
        ManuallyDrop::new(OnThread {
            function: Cell::new(None),
            task: Cell::new(None),
            classes: Cell::new(None),
            is_in_commit: Cell::new(false),
            is_idempotent: Cell::new(false),
            reports: Cell::new(None),
        })
    };
}

impl OnThread {
    #[inline]
    fn innermost(&self) -> Option<Innermost> {
        Some(Innermost {
            function: self.function.get()?,
            task: self.task.get(),
            classes: self.classes.get(),
            is_in_commit: self.is_in_commit.get(),
            is_idempotent: self.is_idempotent.get(),
        })
    }
}

/// `LocalKey::with` would not be inlined.
#[inline(always)]
fn with<R: Default>(use_it: impl FnOnce(&OnThread) -> R) -> R {
    ON_THREAD
        .try_with(|thread| use_it(thread))
        .unwrap_or_default()
}

/// What is known of the innermost attempt, apart from its reports.
#[derive(Clone, Copy)]
pub(super) struct Innermost {
    /// The attempt means nothing to any other task.
    pub(super) task: TaskId,
    /// The classes in its `on`.
    pub(super) classes: Option<Reader>,
    /// It is [`FunctionId::NONE`] outside any attempt, where nobody takes reports.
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
    pub(super) const OF_HANDLER: Self = Self {
        function: FunctionId::HANDLER,
        ..Self::NONE
    };

    /// The attempt that the running task is in.
    #[inline]
    pub(super) fn get() -> Self {
        let innermost = with(OnThread::innermost);
        innermost
            .filter(|innermost| innermost.task == task_id())
            .unwrap_or(Self::NONE)
    }
}

#[inline(always)]
pub(crate) fn is_vacant() -> bool {
    with(|thread| thread.function.get()).is_none()
}

/// Enters an attempt that has no flags and no reports, on a vacant thread.
#[inline(always)]
pub(crate) fn occupy(function: FunctionId, classes: Option<Reader>, task: TaskId) {
    with(|thread| {
        thread.function.set(Some(function));
        thread.task.set(task);
        if classes.is_some() {
            thread.classes.set(classes);
        }
    });
}

/// Undoes [`occupy`]. If the attempt has got reports meanwhile, it says so, and those have to be
/// taken with [`swap`].
#[inline(always)]
pub(crate) fn vacate(had_classes: bool) -> bool {
    with(|thread| {
        thread.function.set(None);
        if had_classes {
            thread.classes.set(None);
        }
    });
    with_reports(|reports| reports.is_some())
}

/// Swaps the thread's attempt and its reports for these. Doing that again goes back.
#[inline]
pub(super) fn swap(attempt: &mut Option<Innermost>, reports: &mut Option<Arc<Reports>>) {
    with(|thread| {
        let entering = std::mem::replace(attempt, thread.innermost());
        thread
            .function
            .set(entering.map(|attempt| attempt.function));
        let Innermost {
            task,
            classes,
            is_in_commit,
            is_idempotent,
            ..
        } = entering.unwrap_or(Innermost::NONE);
        thread.task.set(task);
        thread.classes.set(classes);
        thread.is_in_commit.set(is_in_commit);
        thread.is_idempotent.set(is_idempotent);
        thread.reports.swap(Cell::from_mut(reports));
    });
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
        let mut outer = Some(Innermost {
            task: task_id(),
            ..attempt
        });
        swap(&mut outer, &mut reports);
        Self {
            outer,
            outer_reports: reports,
        }
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        swap(&mut self.outer, &mut self.outer_reports);
    }
}

/// The reports of the innermost attempt, if there is one. The first to ask allocates them.
pub(super) fn reports() -> Option<Arc<Reports>> {
    if Innermost::get().function == FunctionId::NONE {
        return None;
    }
    with_reports(|reports| reports.get_or_insert_with(Reports::empty).nearest_open())
}

/// Reports to the innermost attempt, if there is one.
#[inline]
pub(crate) fn report(change: impl FnOnce(&mut Contents)) {
    if !is_vacant() {
        report_to_innermost(change);
    }
}

#[inline(never)]
fn report_to_innermost(change: impl FnOnce(&mut Contents)) {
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
    !is_vacant() && is_in_commit_of(task_id())
}

#[inline]
pub(super) fn is_in_commit_of(task: TaskId) -> bool {
    let is_own = with(|thread| thread.function.get().is_some() && thread.task.get() == task);
    let is_committing =
        |reports: &mut Option<Arc<Reports>>| reports.as_ref().is_some_and(|it| it.is_committing());
    is_own && (with(|thread| thread.is_in_commit.get()) || with_reports(is_committing))
}

/// Runs the step of a `commit!`, or one poll of it. Only what runs inside is a part of that commit.
pub(crate) fn in_commit_step<R>(step: impl FnOnce() -> R) -> R {
    let _entered = Entered::new(
        Innermost {
            is_in_commit: true,
            ..Innermost::get()
        },
        reports(),
    );
    step()
}
