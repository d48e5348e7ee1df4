//! The scope of one call, as the call itself holds it.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::current::{self, Innermost};
use super::holds::FunctionId;
use super::inherited::{Inheritance, Inherited};
use super::ledger::{Effect, Ledger};
use super::reports::{InnerCalls, Reports};
use super::task::task_id;
use crate::engine::reading::Reader;

/// It is a part of every call, so it holds no allocation until something is reported.
pub(crate) struct Scope {
    pub(crate) function: FunctionId,
    /// Reads an error by the classes in the call's `on`.
    pub(crate) classes: Reader,
    /// Its unfinished tasks stop no retry, and it is no part of a commit around it.
    pub(crate) is_idempotent: bool,
    /// Emptied by [`close`](Self::close). A destructor would be a part of every annotated function.
    reports: ManuallyDrop<Option<Arc<Reports>>>,
}

impl Scope {
    #[inline(always)]
    pub(crate) fn new(function: FunctionId) -> Self {
        Self { function, classes: |_| None, is_idempotent: false, reports: ManuallyDrop::new(None) }
    }

    /// Takes reports that the body can reach too, from any thread.
    #[inline]
    pub(crate) fn share(&mut self, reports: Option<Arc<Reports>>) {
        *self.reports = reports;
    }

    /// Runs an attempt, or one poll of it. `pass_down` changes what the calls inside inherit.
    #[inline(always)]
    pub(crate) fn run<R>(
        &mut self,
        pass_down: Option<impl FnOnce(&mut Inherited)>,
        work: impl FnOnce() -> R,
    ) -> R {
        let task = task_id();
        let mut inheritance;
        if let Some(pass_down) = pass_down {
            inheritance = Inheritance::unused();
            inheritance.begin(task, pass_down);
        }
        let attempt = Innermost {
            task,
            classes: Some(self.classes),
            function: self.function,
            is_in_commit: false,
            is_idempotent: self.is_idempotent,
        };
        let outer = attempt.enter(&mut self.reports);
        if let Some(outer) = &outer {
            current::inherit_commit(outer, &self.reports);
        }
        let _leave = Leave { outer, scope: self };
        work()
    }

    #[inline(always)]
    pub(crate) fn has_reports(&self) -> bool {
        self.reports.is_some()
    }

    /// The reports, unless nothing has been written in them.
    #[inline]
    fn used_reports(&self) -> Option<&Arc<Reports>> {
        self.reports.as_ref().filter(|reports| reports.are_used())
    }

    #[inline]
    pub(crate) fn ledger(&self) -> Ledger {
        self.used_reports().map(|reports| reports.ledger()).unwrap_or_default()
    }

    pub(crate) fn inner_calls(&self) -> InnerCalls {
        self.used_reports().map(|reports| reports.inner_calls()).unwrap_or_default()
    }

    /// Does nothing if nothing was ever reported, since an empty ledger has nothing to end or forget.
    pub(crate) fn change_ledger(&self, change: impl FnOnce(&mut Ledger)) {
        if let Some(reports) = self.used_reports() {
            reports.change(|contents| change(&mut contents.ledger));
        }
    }

    /// Notes an effect of the call's own attempt.
    pub(crate) fn note(&mut self, effect: Effect) {
        self.reports.get_or_insert_with(Reports::new).change(|contents| contents.ledger.note(effect));
    }

    /// An attempt has failed, or was dropped, in a way that leaves open what became of its request.
    pub(crate) fn note_unclear_failure(&self) {
        match &*self.reports {
            Some(reports) => _ = reports.change(|own| own.ledger.note_unclear_failure()),
            None => current::report(|caller| caller.ledger.note_unclear_failure()),
        }
    }

    /// Gives how the calls inside the attempt have fared, and passes that on to the caller.
    pub(crate) fn end_attempt(&self) -> InnerCalls {
        let Some(reports) = self.used_reports() else { return InnerCalls::default() };
        let inner_calls = reports.change(|contents| std::mem::take(&mut contents.inner_calls)).unwrap_or_default();
        if !inner_calls.is_empty() {
            current::report(|caller| caller.inner_calls.add(&inner_calls));
        }
        inner_calls
    }

    /// For a stream whose cursor has moved. Its consumer gets the commits that are done along with the item.
    pub(crate) fn hand_over(&self) {
        if let Some(reports) = &*self.reports {
            reports.change(|contents| contents.ledger.pass_item());
            reports.hand_over();
        }
    }

    /// Passes all that is left to the caller.
    pub(crate) fn close(&mut self) {
        if let Some(reports) = self.reports.take() {
            if reports.are_used() {
                reports.close(current::reports);
            }
            reports.recycle();
        }
    }

    /// So that the caller's hedge, its progress and its own end all find this call's commits running.
    #[cold]
    #[inline(never)]
    fn make_known_to_caller(&self) {
        let Some(reports) = self.reports.as_ref().filter(|reports| reports.is_unknown_to_caller()) else { return };
        if let Some(caller) = current::reports() {
            reports.make_known_to(caller);
        }
    }
}

/// A guard, so that a panic leaves nothing behind on the thread.
struct Leave<'a> {
    outer: Option<Innermost>,
    scope: &'a mut Scope,
}

impl Drop for Leave<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if current::leave(self.outer, &mut self.scope.reports) {
            self.scope.make_known_to_caller();
        }
    }
}
