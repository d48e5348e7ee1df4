//! The scope of one call, as the call itself holds it.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::current::{self, Innermost};
use super::holds::{FunctionId, Holds};
use super::inherited::{Inheritance, Inherited, may_be_held};
use super::ledger::{Effect, Ledger};
use super::reports::{InnerCalls, Reports};
use super::task::task_id;
use crate::engine::policy::Reason;
use crate::engine::reading::Reader;

/// It is a part of every call, so it holds no allocation until something is reported.
pub(crate) struct Scope {
    pub(crate) function: FunctionId,
    /// Its unfinished tasks stop no retry, and it is no part of a commit around it.
    is_idempotent: bool,
    /// Whether the call has more to it than one attempt that nobody has to hear of. It stands for
    /// all the rest, so that each step of the commonest call only has one thing to test.
    is_eventful: bool,
    /// Emptied by [`close`](Self::close). A destructor would be a part of every annotated
    /// function.
    reports: ManuallyDrop<Option<Arc<Reports>>>,
}

impl Scope {
    #[inline(always)]
    pub(crate) fn new(function: FunctionId, is_eventful: bool) -> Self {
        Self {
            function,
            is_idempotent: false,
            is_eventful,
            reports: ManuallyDrop::new(None),
        }
    }

    #[inline(always)]
    pub(crate) fn is_eventful(&self) -> bool {
        self.is_eventful
    }

    #[inline]
    pub(crate) fn make_eventful(&mut self) {
        self.is_eventful = true;
    }

    #[inline]
    pub(crate) fn is_idempotent(&self) -> bool {
        self.is_idempotent
    }

    #[inline]
    pub(crate) fn set_idempotent(&mut self, is_idempotent: bool) {
        self.is_idempotent = is_idempotent;
        self.is_eventful |= is_idempotent;
    }

    /// Takes reports that the body can reach too, from any thread.
    #[inline]
    pub(crate) fn share(&mut self, reports: Option<Arc<Reports>>) {
        self.reports = ManuallyDrop::new(reports);
        self.make_eventful();
    }

    /// Runs an attempt, or one poll of it. `classes` are those in the function's `on`. `pass_down`
    /// changes what the calls inside inherit, and `holds` gives those that the call has put on them.
    #[inline(always)]
    pub(crate) fn run<'holds, R>(
        &mut self,
        classes: Option<Reader>,
        pass_down: Option<impl FnOnce(&mut Inherited)>,
        holds: impl FnOnce() -> Option<&'holds Arc<Holds>>,
        work: impl FnOnce() -> R,
    ) -> R {
        let mut inheritance;
        if let Some(pass_down) = pass_down {
            inheritance = Inheritance::unused();
            inheritance.begin(task_id(), pass_down);
        }
        let set_aside = &mut ManuallyDrop::new(None);
        if !self.is_eventful && current::is_vacant() {
            current::occupy(self.function, classes);
        } else {
            self.enter(classes, holds(), set_aside);
        }
        let _inside = Inside {
            scope: self,
            set_aside,
            has_classes: classes.is_some(),
        };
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
        self.used_reports()
            .map(|reports| reports.ledger())
            .unwrap_or_default()
    }

    /// Why the attempt may not be repeated, or `None` if it may.
    #[inline]
    pub(crate) fn objection(&self) -> Option<Reason> {
        self.used_reports()?.ledger().objection()
    }

    #[inline]
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.used_reports()
            .is_some_and(|reports| reports.ledger().is_in_doubt())
    }

    pub(crate) fn inner_calls(&self) -> InnerCalls {
        self.used_reports()
            .map(|reports| reports.inner_calls())
            .unwrap_or_default()
    }

    /// Does nothing if nothing was ever reported, since an empty ledger has nothing to end or
    /// forget.
    #[inline]
    pub(crate) fn change_ledger(&self, change: impl FnOnce(&mut Ledger)) {
        if let Some(reports) = self.used_reports() {
            reports.change(|contents| change(&mut contents.ledger));
        }
    }

    /// Notes an effect of the call's own attempt.
    pub(crate) fn note(&mut self, effect: Effect) {
        self.make_eventful();
        self.reports
            .get_or_insert_with(Reports::new)
            .change(|contents| contents.ledger.note(effect));
    }

    /// An attempt has failed, or was dropped, in a way that leaves open what became of its request.
    #[inline]
    pub(crate) fn note_unclear_failure(&self) {
        match &*self.reports {
            Some(reports) => _ = reports.change(|own| own.ledger.note_unclear_failure()),
            None => current::report(|caller| caller.ledger.note_unclear_failure()),
        }
    }

    /// Gives how the calls inside the attempt have fared, if any has reported, and passes that on
    /// to the caller.
    #[inline]
    pub(crate) fn end_attempt(&self) -> Option<InnerCalls> {
        let inner_calls = self
            .used_reports()?
            .change(|contents| std::mem::take(&mut contents.inner_calls))?;
        if !inner_calls.is_empty() {
            current::report(|caller| caller.inner_calls.add(&inner_calls));
        }
        Some(inner_calls)
    }

    /// For a stream whose cursor has moved. Its consumer gets the commits that are done along with
    /// the item.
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

    /// So that the caller's hedge, its progress and its own end all find this call's commits
    /// running.
    fn make_known_to_caller(&self) {
        let Some(reports) = self
            .reports
            .as_ref()
            .filter(|reports| reports.is_unknown_to_caller())
        else {
            return;
        };
        if let Some(caller) = current::reports() {
            reports.make_known_to(caller);
        }
    }

    /// Until [`leave`](Self::leave), this holds the reports of the outer attempt in place of its
    /// own.
    #[inline(never)]
    fn enter(
        &mut self,
        classes: Option<Reader>,
        holds: Option<&Arc<Holds>>,
        slot: &mut Option<SetAside>,
    ) {
        // The success of a function that is held has to be reported, since it lifts the hold.
        self.is_eventful |= may_be_held();
        let Self {
            function,
            is_idempotent,
            ..
        } = *self;
        if current::is_vacant() && !is_idempotent && !self.has_reports() && holds.is_none() {
            return current::occupy(function, classes);
        }
        let task = task_id();
        // An attempt that starts during a commit of the outer one is a part of that commit.
        let is_in_commit = !is_idempotent && current::is_in_commit_of(task);
        let attempt = Innermost {
            task,
            classes,
            function,
            is_in_commit,
            is_idempotent,
        };
        let set_aside = slot.insert(SetAside {
            outer: Some(attempt),
            holds: None,
        });
        current::swap(&mut set_aside.outer, &mut self.reports);
        if let Some(holds) = holds {
            set_aside.holds = Some(Inheritance::new(|inherited| {
                inherited.add_holds(holds.clone())
            }));
        }
    }

    #[inline(never)]
    fn leave(&mut self, slot: &mut Option<SetAside>) {
        let mut outer = slot.as_ref().and_then(|set_aside| set_aside.outer);
        current::swap(&mut outer, &mut self.reports);
        *slot = None;
        if self.has_reports() {
            self.make_eventful();
            self.make_known_to_caller();
        }
    }
}

/// What the thread was in before an attempt.
struct SetAside {
    outer: Option<Innermost>,
    /// Keeps the call's holds in force.
    holds: Option<Inheritance>,
}

/// Leaves the attempt when it is dropped, so that a panic leaves nothing behind on the thread.
struct Inside<'a> {
    scope: &'a mut Scope,
    /// `None` if the attempt has only had to occupy a vacant thread.
    set_aside: &'a mut Option<SetAside>,
    has_classes: bool,
}

impl Drop for Inside<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.set_aside.is_some() || current::vacate(self.has_classes) {
            self.scope.leave(self.set_aside);
        }
    }
}
