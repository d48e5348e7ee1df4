//! Puts a call's scope on the thread, for as long as its attempt runs or is being polled.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use super::state::CallState;
use crate::engine::guard::Guard;
use crate::engine::reading::Reader;
use crate::engine::scope::{self, Inheritance, SetAside, TaskId};

impl CallState {
    /// Runs an attempt, or one poll of it, where the calls inside can find it.
    #[inline(always)]
    pub(crate) fn in_scope<G: Guard, R>(&mut self, guards: &G, work: impl FnOnce() -> R) -> R {
        let task = scope::task_id();
        let mut inheritance;
        if guards.passes_down() {
            inheritance = Inheritance::unused();
            inheritance.begin(task, |inherited| guards.pass_down(inherited));
        }
        let mut slot;
        // Nothing is set aside if the attempt only has to occupy a vacant thread.
        let set_aside = if !self.is_eventful() && scope::is_vacant() {
            scope::occupy(self.scope.function, G::classes(), task);
            None
        } else {
            slot = ManuallyDrop::new(None);
            self.enter_scope(G::classes(), task, &mut slot);
            slot.as_mut()
        };
        let _inside = Inside::<G> {
            state: self,
            set_aside,
            guards: PhantomData,
        };
        work()
    }

    #[inline(never)]
    fn enter_scope(&mut self, classes: Option<Reader>, task: TaskId, slot: &mut Option<SetAside>) {
        // The success of a function that is held has to be reported, since it lifts the hold.
        self.make_eventful_if(scope::may_be_held());
        let holds = self.history.as_ref().and_then(|it| it.holds.as_ref());
        self.scope
            .enter(classes, task, self.is_idempotent, holds, slot);
    }

    #[inline(never)]
    fn leave_scope(&mut self, set_aside: Option<&mut SetAside>) {
        self.scope.leave(set_aside);
        self.make_eventful_if(self.scope.has_reports());
    }
}

/// Leaves the attempt when it is dropped, so that a panic leaves nothing behind on the thread.
struct Inside<'a, G: Guard> {
    state: &'a mut CallState,
    set_aside: Option<&'a mut SetAside>,
    guards: PhantomData<G>,
}

impl<G: Guard> Drop for Inside<'_, G> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.set_aside.is_some() || scope::vacate(G::classes().is_some()) {
            self.state.leave_scope(self.set_aside.take());
        }
    }
}
