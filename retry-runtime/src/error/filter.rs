//! Combines `on`, `except` and `when` into one verdict.

#![allow(missing_docs, missing_debug_implementations, reason = "public only to generated code")]

use core::time::Duration;

#[cfg(feature = "std")]
use super::blind_spot::BlindSpot;
use super::{Cause, Failure};
use crate::policy::Verdict;

#[diagnostic::on_unimplemented(
    message = "`when` must give a `bool` or a `Verdict`, not `{Self}`",
    label = "expected `bool` or `Verdict`"
)]
pub trait Answer: Into<Verdict> {}

#[diagnostic::do_not_recommend]
impl Answer for bool {}
#[diagnostic::do_not_recommend]
impl Answer for Verdict {}

/// What one alternative of `on` or `except` makes of an error.
#[derive(Clone, Copy, Default)]
pub struct Match {
    /// `None` unless it matches.
    pub(crate) verdict: Option<Verdict>,
    /// What a class read. It may know drivers that the library does not, and sees the head of any chain.
    pub(crate) failure: Option<Failure>,
    /// The one cause that a built-in class stands for.
    pub(crate) cause: Option<Cause>,
    #[cfg(feature = "std")]
    pub(crate) blind_spot: Option<BlindSpot>,
}

impl Match {
    fn names_the_error(&self) -> bool {
        let is_transient = self.failure.and_then(Failure::verdict).is_some_and(Verdict::retries);
        self.verdict.is_some_and(Verdict::retries) && !is_transient
    }
}

#[derive(Clone, Copy)]
pub struct Filter {
    /// `None` until `on` or `when` asks for the error, or something rules it out.
    verdict: Option<Verdict>,
    /// These two are apart from the verdict, where a hint takes their place.
    pub(crate) was_called_conflict: bool,
    pub(crate) was_called_overload: bool,
    /// Whether `on` asks for this very error, and not just for all that the built-in rules call transient.
    pub(crate) is_named: bool,
    pub(crate) failure: Option<Failure>,
    /// From an attempt that ran beside this one.
    other_hint: Option<Duration>,
    /// Why nothing in `on` matched, if that looks like a mistake.
    #[cfg(feature = "std")]
    pub(crate) blind_spot: Option<BlindSpot>,
}

pub const UNFILTERED: Filter = Filter {
    verdict: None,
    was_called_conflict: false,
    was_called_overload: false,
    is_named: false,
    failure: None,
    other_hint: None,
    #[cfg(feature = "std")]
    blind_spot: None,
};

impl Filter {
    #[inline]
    pub fn on(self, alternatives: &[Match]) -> Self {
        let verdict = Some(verdicts(alternatives).reduce(both).unwrap_or(Verdict::Stop));
        let was_called_conflict = verdicts(alternatives).any(|verdict| verdict == Verdict::Conflict);
        let was_called_overload = verdicts(alternatives).any(|verdict| verdict == Verdict::Overloaded);
        Self {
            verdict,
            was_called_conflict,
            was_called_overload,
            is_named: alternatives.iter().any(Match::names_the_error),
            #[cfg(feature = "std")]
            blind_spot: blind_spot(alternatives),
            ..self.with_failure(alternatives)
        }
    }

    /// Whether nothing has judged the error.
    pub(crate) fn is_open(self) -> bool {
        self.verdict.is_none()
    }

    pub fn except(self, alternatives: &[Match]) -> Self {
        let verdict = rules_out(alternatives, self.failure).then_some(Verdict::Stop).or(self.verdict);
        Self { verdict, ..self.with_failure(alternatives) }
    }

    fn with_failure(self, alternatives: &[Match]) -> Self {
        let mut read = alternatives.iter().filter_map(|alternative| alternative.failure);
        Self { failure: self.failure.or_else(|| read.find(|failure| failure.cause.is_some())), ..self }
    }

    pub fn when<'a, E, A: Answer>(self, error: &'a E, ask: impl FnOnce(&'a E) -> A) -> Self {
        let Some(so_far) = Some(self.verdict.unwrap_or(Verdict::Retry)).filter(|so_far| so_far.retries()) else {
            return self;
        };
        let answer = ask(error).into();
        let was_called_conflict = self.was_called_conflict || answer == Verdict::Conflict;
        let was_called_overload = self.was_called_overload || answer == Verdict::Overloaded;
        Self { verdict: Some(both(so_far, answer)), was_called_conflict, was_called_overload, ..self }
    }

    pub(crate) fn with_other_hint(self, other_hint: Option<Duration>) -> Self {
        Self { other_hint, ..self }
    }

    /// The verdict for the call, where [`verdict`](Self::verdict) is that for the attempt.
    pub(crate) fn with_longer_hint(self, verdict: Verdict) -> Verdict {
        both(verdict, Verdict::retry_after(self.other_hint))
    }

    /// Adds what the server said. Its refusal stands unless the user asked for the error; its hint always counts.
    pub(crate) fn verdict(self, failure: &Failure) -> Verdict {
        let asked = self.verdict.unwrap_or(failure.server_allows_retry.unwrap_or(true).into());
        both(asked, Verdict::retry_after(failure.hint))
    }
}

/// The one that every class among them has.
#[cfg(feature = "std")]
fn blind_spot(alternatives: &[Match]) -> Option<BlindSpot> {
    let is_blind = |it: &Match| it.verdict.is_none() && (it.failure.is_none() || it.blind_spot.is_some());
    alternatives.iter().find_map(|it| it.blind_spot).filter(|_| alternatives.iter().all(is_blind))
}

pub(crate) fn verdicts(alternatives: &[Match]) -> impl Iterator<Item = Verdict> {
    alternatives.iter().filter_map(|alternative| alternative.verdict).filter(|verdict| verdict.retries())
}

/// `known` is what a class in `on` has read, perhaps from a driver that those in `except` do not know.
pub(crate) fn rules_out(except: &[Match], known: Option<Failure>) -> bool {
    let has_cause = |cause| except.iter().any(|alternative| alternative.cause == Some(cause));
    verdicts(except).next().is_some() || known.and_then(|known| known.cause).is_some_and(has_cause)
}

/// Retries if both do, with the longer hint, or else as a conflict or an overload if either is one.
pub(crate) fn both(a: Verdict, b: Verdict) -> Verdict {
    match a.hint().max(b.hint()) {
        _ if !a.retries() || !b.retries() => Verdict::Stop,
        None if a == Verdict::Conflict || b == Verdict::Conflict => Verdict::Conflict,
        None if a == Verdict::Overloaded || b == Verdict::Overloaded => Verdict::Overloaded,
        hint => Verdict::retry_after(hint),
    }
}
