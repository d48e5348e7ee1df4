//! The faults that strike inside a body, where the macro has put questions around each step.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::panic::Location;
use std::sync::{Arc, Mutex};

use super::strike::Strike;
use super::symptom::Stage;
use crate::engine::attempt::Attempt;
use crate::engine::error::InjectedFault;
use crate::engine::scope::Commit;
use crate::engine::sync::lock;

/// Where the guard leaves the strike of the attempt that it has admitted, for that attempt's body.
#[derive(Default)]
pub struct NextSteps(Mutex<Steps>);

impl NextSteps {
    pub(super) fn put(&self, steps: Steps) {
        *lock(&self.0) = steps;
    }

    pub fn take(&self) -> Steps {
        std::mem::take(&mut lock(&self.0))
    }
}

/// The strike of one attempt, which its guard and its body share.
#[derive(Clone, Default)]
pub struct Steps(pub(super) Option<Arc<Mutex<Strike>>>);

impl Steps {
    pub(super) fn reach(
        &self,
        stage: Stage,
        location: Option<&'static Location<'static>>,
    ) -> Option<InjectedFault> {
        lock(self.0.as_ref()?).reach(stage, location)
    }

    #[track_caller]
    pub fn before_step(&self) -> Option<InjectedFault> {
        self.reach(Stage::BeforeStep, Some(Location::caller()))
    }

    #[track_caller]
    pub fn after_step(&self) -> Option<InjectedFault> {
        self.reach(Stage::AfterStep, Some(Location::caller()))
    }

    #[track_caller]
    pub fn before_marked_commit(&self) -> Option<InjectedFault> {
        self.leave_doubt(Stage::InCommit, Location::caller())
    }

    #[track_caller]
    pub fn after_marked_commit(&self) -> Option<InjectedFault> {
        self.leave_doubt(Stage::AfterCommit, Location::caller())
    }

    fn leave_doubt(
        &self,
        stage: Stage,
        location: &'static Location<'static>,
    ) -> Option<InjectedFault> {
        let fault = self.reach(stage, Some(location))?;
        Commit::of_step().in_doubt();
        Some(fault)
    }

    /// Gives the fault that takes the place of a transaction's commit.
    pub fn before_transactions_commit(&self, attempt: Attempt<'_>) -> Option<InjectedFault> {
        if let Some(conflict) = self.reach(Stage::BeforeCommit, None) {
            return Some(conflict);
        }
        let lost_commit = self.reach(Stage::InCommit, None);
        // After the body, it is the reply to the commit that gets lost.
        let loses_reply = lock(self.0.as_ref()?).is_due_at(Stage::AfterBody);
        if lost_commit.is_some() || loses_reply {
            attempt.committing().in_doubt();
        }
        lost_commit
    }
}
