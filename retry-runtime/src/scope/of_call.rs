//! The scope of one call, as the call itself holds it.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::current::{self, Classes, Innermost};
use super::{FunctionId, InnerCalls, Ledger, Reports};

/// It is a part of every call, so it holds no allocation until something is reported.
pub(crate) struct Scope {
    pub(crate) function: FunctionId,
    pub(crate) classes: Classes,
    /// Its unfinished tasks stop no retry, and it is no part of a commit around it.
    pub(crate) is_idempotent: bool,
    /// Emptied by [`close`](Self::close). A destructor would be a part of every annotated function.
    reports: ManuallyDrop<Option<Arc<Reports>>>,
}

impl Scope {
    #[inline(always)]
    pub(crate) fn new(function: FunctionId, is_idempotent: bool, reports: Option<Arc<Reports>>) -> Self {
        Self { function, classes: |_| None, is_idempotent, reports: ManuallyDrop::new(reports) }
    }

    /// Runs an attempt, or one poll of it.
    #[inline(always)]
    pub(crate) fn run<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let outer = Innermost::enter_attempt(self.function, self.classes, self.is_idempotent, &mut self.reports);
        let _leave = Leave { outer, scope: self };
        work()
    }

    #[inline(always)]
    pub(crate) fn has_reports(&self) -> bool {
        self.reports.is_some()
    }

    pub(crate) fn ledger(&self) -> Ledger {
        self.reports.as_ref().map(|reports| reports.ledger()).unwrap_or_default()
    }

    pub(crate) fn inner_calls(&self) -> InnerCalls {
        self.reports.as_ref().map(|reports| reports.inner_calls()).unwrap_or_default()
    }

    /// Does nothing if nothing was ever reported, since an empty ledger has nothing to end or forget.
    pub(crate) fn change_ledger(&self, change: impl FnOnce(&mut Ledger)) {
        if let Some(reports) = &*self.reports {
            reports.change(|contents| change(&mut contents.ledger));
        }
    }

    /// Notes an effect of the call's own attempt.
    pub(crate) fn note(&mut self, effect: super::Effect) {
        self.reports.get_or_insert_with(Reports::new).change(|contents| contents.ledger.note(effect));
    }

    /// An attempt has failed, or was dropped, in a way that leaves open what became of its request.
    pub(crate) fn note_unclear_failure(&self) {
        match &*self.reports {
            Some(_) => self.change_ledger(Ledger::note_unclear_failure),
            None => current::report(|caller| caller.ledger.note_unclear_failure()),
        }
    }

    /// Gives how the calls inside the attempt have fared, and passes that on to the caller.
    pub(crate) fn end_attempt(&self) -> InnerCalls {
        let Some(reports) = &*self.reports else { return InnerCalls::default() };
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
            reports.close(current::reports);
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
    outer: Innermost,
    scope: &'a mut Scope,
}

impl Drop for Leave<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.outer.go_back(&mut self.scope.reports);
        if self.scope.has_reports() {
            self.scope.make_known_to_caller();
        }
    }
}
