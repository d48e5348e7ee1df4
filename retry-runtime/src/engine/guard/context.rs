//! The guards that stop no attempt. They only tell the call, or the calls inside it, something.

#![allow(missing_docs, reason = "public only to generated code")]

use std::sync::OnceLock;
use std::task::{Context, Poll};

use super::obstacle::{Interruption, Obstacle};
use super::protocol::{Admission, Grace, Guard, Overview};
use crate::engine::attempt_state::AttemptState;
use crate::engine::computed::Computed;
use crate::engine::reading::Reader;
use crate::engine::scope::Inherited;

impl Guard for &Computed {
    #[inline]
    fn describe<'a>(&'a self, overview: &mut Overview<'a>) {
        overview.computed = Some(self);
    }

    fn another(&self) -> Self {
        self
    }
}

impl Guard for &AttemptState {
    #[inline]
    fn poll_cutoff(&mut self, grace: &mut Grace, _: &mut Context<'_>) -> Poll<Interruption> {
        grace.progress = self.progress();
        Poll::Pending
    }

    #[inline]
    fn describe<'a>(&'a self, overview: &mut Overview<'a>) {
        overview.attempt = Some(self);
    }

    fn another(&self) -> Self {
        self
    }
}

/// For a call whose state is only made if someone asks for an `Attempt`.
impl Guard for &OnceLock<AttemptState> {
    #[inline]
    fn poll_cutoff(&mut self, grace: &mut Grace, cx: &mut Context<'_>) -> Poll<Interruption> {
        self.get().poll_cutoff(grace, cx)
    }

    #[inline]
    fn describe<'a>(&'a self, overview: &mut Overview<'a>) {
        overview.attempt = self.get();
    }

    fn another(&self) -> Self {
        self
    }
}

/// The options `nested` and `transaction`.
#[derive(Clone, Copy)]
pub enum Nesting {
    Inner,
    Outer,
    /// As `nested = "outer"`. The calls inside also get the classes in the transaction's `on`,
    /// which tell an error that it cannot commit after.
    Transaction(Reader),
}

impl Guard for Nesting {
    #[inline]
    fn passes_down(&self) -> bool {
        !matches!(self, Self::Inner)
    }

    #[inline]
    fn pass_down(&self, inherited: &mut Inherited) {
        inherited.runs_once |= self.passes_down();
        if let Self::Transaction(classes) = *self {
            inherited.transaction = Some(classes);
        }
    }

    #[inline]
    fn describe<'a>(&'a self, overview: &mut Overview<'a>) {
        overview.leaves_retries_to_inner = matches!(self, Self::Inner);
        overview.is_transaction = matches!(self, Self::Transaction(_));
    }

    fn another(&self) -> Self {
        *self
    }
}

/// The option `priority`.
#[derive(Clone, Copy)]
pub struct Priority(pub i32);

impl Guard for Priority {
    #[inline]
    fn admit(&mut self, admission: &mut Admission) -> Result<(), Obstacle> {
        admission.priority = Some(self.0);
        Ok(())
    }

    #[inline]
    fn passes_down(&self) -> bool {
        true
    }

    #[inline]
    fn pass_down(&self, inherited: &mut Inherited) {
        inherited.priority = self.0;
    }

    fn another(&self) -> Self {
        *self
    }
}
