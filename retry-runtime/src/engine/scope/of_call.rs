//! The scope of one call, as the call itself holds it.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::current::{self, Innermost};
use super::holds::{FunctionId, Holds};
use super::inherited::{self, Inheritance};
use super::ledger::{Effect, Ledger};
use super::reports::{Contents, InnerCalls, Reports};
use super::task::TaskId;
use crate::engine::policy::Reason;
use crate::engine::reading::Reader;

/// It is a part of every call, so it holds no allocation until something is reported.
pub(crate) struct Scope {
    pub(crate) function: FunctionId,
    /// Emptied by [`close`](Self::close). A destructor would be a part of every annotated
    /// function.
    reports: ManuallyDrop<Option<Arc<Reports>>>,
}

impl Scope {
    #[inline(always)]
    pub(crate) fn new(function: FunctionId) -> Self {
        Self {
            function,
            reports: ManuallyDrop::new(None),
        }
    }

    /// Takes reports that the body can reach too, from any thread.
    #[inline]
    pub(crate) fn share(&mut self, reports: Option<Arc<Reports>>) {
        self.reports = ManuallyDrop::new(reports);
    }

    /// Its reports, or else new ones for it to [`share`](Self::share).
    pub(crate) fn reports_to_share(&self) -> Arc<Reports> {
        Option::clone(&self.reports).unwrap_or_else(Reports::empty)
    }

    #[inline(always)]
    pub(crate) fn has_reports(&self) -> bool {
        self.reports.is_some()
    }

    /// Whether nothing has reported to the call, and there is nothing around it to report to.
    #[inline]
    pub(crate) fn is_alone(&self) -> bool {
        !self.has_reports() && current::is_vacant() && !inherited::is_in_use()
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
        self.used_reports()?.objection()
    }

    #[inline]
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.used_reports()
            .is_some_and(|reports| reports.is_in_doubt())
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
        self.reports
            .get_or_insert_with(Reports::empty)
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

    /// Gives how the calls inside the attempt have fared, and passes that on to the caller.
    pub(crate) fn end_attempt(&self) -> InnerCalls {
        let take = |contents: &mut Contents| std::mem::take(&mut contents.inner_calls);
        let taken = self.used_reports().and_then(|reports| reports.change(take));
        let inner_calls = taken.unwrap_or_default();
        if !inner_calls.is_empty() {
            current::report(|caller| caller.inner_calls.add(&inner_calls));
        }
        inner_calls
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

    /// Puts the scope on the thread, for an attempt or one poll of it. `classes` are those in the
    /// function's `on`, and `holds` those that the call has put on the functions inside it.
    ///
    /// Until [`leave`](Self::leave), this holds the reports of the outer attempt in place of its
    /// own. If there is nothing to set aside, it only [occupies](current::occupy) the thread.
    #[inline(always)]
    pub(crate) fn enter(
        &mut self,
        classes: Option<Reader>,
        task: TaskId,
        is_idempotent: bool,
        holds: Option<&Arc<Holds>>,
        slot: &mut Option<SetAside>,
    ) {
        if current::is_vacant() && !is_idempotent && !self.has_reports() && holds.is_none() {
            return current::occupy(self.function, classes, task);
        }
        let attempt = Innermost {
            task,
            classes,
            function: self.function,
            // An attempt that starts during a commit of the outer one is a part of that commit.
            is_in_commit: !is_idempotent && current::is_in_commit_of(task),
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

    #[inline(always)]
    pub(crate) fn leave(&mut self, set_aside: Option<&mut SetAside>) {
        let mut outer = set_aside.as_ref().and_then(|set_aside| set_aside.outer);
        current::swap(&mut outer, &mut self.reports);
        if let Some(set_aside) = set_aside {
            set_aside.holds = None;
        }
        self.make_known_to_caller();
    }
}

/// What the thread was in before an attempt.
pub(crate) struct SetAside {
    outer: Option<Innermost>,
    /// Keeps the call's holds in force.
    holds: Option<Inheritance>,
}
