//! Combines `on`, `except` and `when` into one verdict.

#![allow(missing_docs, missing_debug_implementations, reason = "public only to generated code")]

use super::Failure;
use crate::engine::Verdict;

#[diagnostic::on_unimplemented(
    message = "`when` must give a `bool` or a `Verdict`, not `{Self}`",
    label = "expected `bool` or `Verdict`"
)]
pub trait Answer: Into<Verdict> {}

#[diagnostic::do_not_recommend]
impl Answer for bool {}
#[diagnostic::do_not_recommend]
impl Answer for Verdict {}

/// `None` until `on` or `when` asks for the error, or something rules it out.
#[derive(Clone, Copy)]
pub struct Filter(Option<Verdict>);

pub const UNFILTERED: Filter = Filter(None);

impl Filter {
    pub fn on(self, alternatives: &[Option<Verdict>]) -> Self {
        Self(Some(matches(alternatives).reduce(both).unwrap_or(Verdict::Stop)))
    }

    pub fn except(self, alternatives: &[Option<Verdict>]) -> Self {
        if matches(alternatives).next().is_some() { Self(Some(Verdict::Stop)) } else { self }
    }

    pub fn when<'a, E, A: Answer>(self, error: &'a E, ask: impl FnOnce(&'a E) -> A) -> Self {
        match self.0.unwrap_or(Verdict::Retry) {
            Verdict::Stop => self,
            so_far => Self(Some(both(so_far, ask(error).into()))),
        }
    }

    /// Adds what the server said. Its refusal stands unless the user asked for the error; its hint always counts.
    pub(crate) fn verdict(self, failure: &Failure) -> Verdict {
        both(self.0.unwrap_or(failure.server_allows_retry.unwrap_or(true).into()), Verdict::retry_after(failure.hint))
    }
}

fn matches(alternatives: &[Option<Verdict>]) -> impl Iterator<Item = Verdict> {
    alternatives.iter().flatten().copied().filter(|verdict| verdict.retries())
}

/// Retries if both do, with the longer hint.
fn both(a: Verdict, b: Verdict) -> Verdict {
    if a.retries() && b.retries() { Verdict::retry_after(a.hint().max(b.hint())) } else { Verdict::Stop }
}
