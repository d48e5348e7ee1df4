//! A failed attempt, as one value. Its error is read once, the function's filters amend that
//! reading, the call adds what it knows of the attempt, and every guard goes by the result.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]
#![cfg_attr(
    not(feature = "std"),
    allow(dead_code, reason = "only `std` has guards to tell")
)]

#[cfg(feature = "std")]
use super::error::blind_spot::BlindSpot;
use super::policy::Verdict;
use super::reading::{Cause, Reading, Strain};
use super::span::Span;

#[derive(Clone, Copy)]
pub struct Failure {
    reading: Reading,
    /// Whether a class in the filters, or else the call, has read the error.
    is_read: bool,
    /// `None` until `on` or `when` asks for the error, or something rules it out.
    is_asked_for: Option<bool>,
    /// The longest hint that a filter has given.
    filters_hint: Option<Span>,
    was_called_conflict: bool,
    was_called_overload: bool,
    /// Whether `on` asks for this very error, and not just for all that is transient.
    pub(crate) is_named: bool,
    /// Why nothing in `on` matched, if that looks like a mistake.
    #[cfg(feature = "std")]
    pub(crate) blind_spot: Option<BlindSpot>,
    /// The hint that an attempt beside this one has got.
    pub(crate) other_hint: Option<Span>,
    /// The attempt gave a value that `until` rejected, which is a good answer from the service.
    pub(crate) is_not_yet: bool,
    /// The option `timeout` has ended the attempt.
    pub(crate) is_cut_off: bool,
    pub(crate) has_progressed: bool,
    /// The database has undone a part of the transaction around the call.
    pub(crate) has_failed_transaction: bool,
    pub(crate) diagnosis: Diagnosis,
}

/// What a failure says about the service. The guide's page on breakers has this as a table.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Diagnosis {
    /// A check has made the failure, and no guard may remember it.
    Ignored,
    /// It says nothing: the attempt never reached the service, or had too little time.
    Unrelated,
    /// The attempt timed out, but had too little time for that to be a sign of overload.
    CutShort,
    /// The attempt is a probe, and has held the slot that a call which it spawned needed.
    CrowdedOut,
    /// The service has answered, with an error that says nothing against its health.
    Answered,
    Conflict,
    /// The service says that the caller is too fast. With a queue, the callers will slow down.
    RateLimited {
        has_queue: bool,
    },
    Overloaded,
    TimedOut,
    /// The service has failed in any other way.
    Failed,
}

/// A failure that no filter has looked at.
pub(crate) const UNFILTERED: Failure = Failure {
    reading: Reading::UNKNOWN,
    is_read: false,
    is_asked_for: None,
    filters_hint: None,
    was_called_conflict: false,
    was_called_overload: false,
    is_named: false,
    #[cfg(feature = "std")]
    blind_spot: None,
    other_hint: None,
    is_not_yet: false,
    is_cut_off: false,
    has_progressed: false,
    has_failed_transaction: false,
    diagnosis: Diagnosis::Unrelated,
};

/// What one alternative of `on` or `except` makes of an error.
#[derive(Clone, Copy)]
pub struct Match {
    /// `None` unless it matches.
    pub(crate) verdict: Option<Verdict>,
    /// Whether it is a class, which has read the whole chain.
    pub(crate) is_class: bool,
    /// What that has recognized. It may know drivers that the library does not.
    pub(crate) reading: Reading,
    /// The one cause that a built-in class stands for.
    pub(crate) cause: Option<Cause>,
    #[cfg(feature = "std")]
    pub(crate) blind_spot: Option<BlindSpot>,
}

impl Match {
    pub(crate) const NONE: Self = Self {
        verdict: None,
        is_class: false,
        reading: Reading::UNKNOWN,
        cause: None,
        #[cfg(feature = "std")]
        blind_spot: None,
    };
}

#[diagnostic::on_unimplemented(
    message = "`when` must give a `bool` or a `Verdict`, not `{Self}`",
    label = "expected `bool` or `Verdict`"
)]
pub trait Answer: Into<Verdict> {}

#[diagnostic::do_not_recommend]
impl Answer for bool {}
#[diagnostic::do_not_recommend]
impl Answer for Verdict {}

/// The filters.
impl Failure {
    #[inline(never)]
    pub fn on<const COUNT: usize>(&mut self, alternatives: &[&Match; COUNT]) {
        self.is_asked_for = Some(false);
        for alternative in alternatives {
            self.take_reading(alternative);
            if let Some(verdict) = alternative.verdict.filter(|it| it.retries()) {
                self.is_named |= !alternative.reading.is_transient();
                self.ask_for_retry(verdict);
            }
        }
        #[cfg(feature = "std")]
        {
            self.blind_spot = shared_blind_spot(alternatives);
        }
    }

    pub fn except(&mut self, alternatives: &[&Match]) {
        if rules_out(alternatives, self.reading.cause) {
            self.rule_out();
        }
        for alternative in alternatives {
            self.take_reading(alternative);
        }
    }

    pub fn when<'a, E, A: Answer>(&mut self, error: &'a E, ask: impl FnOnce(&'a E) -> A) {
        if self.is_asked_for != Some(false) {
            match ask(error).into() {
                Verdict::Stop => self.rule_out(),
                verdict => self.ask_for_retry(verdict),
            }
        }
    }

    /// The first reading that has found a cause stands.
    #[inline]
    fn take_reading(&mut self, alternative: &Match) {
        self.is_read |= alternative.is_class;
        if alternative.reading.cause.is_some() && self.reading.cause.is_none() {
            self.reading = alternative.reading;
        }
    }

    #[inline]
    fn ask_for_retry(&mut self, verdict: Verdict) {
        self.is_asked_for = Some(true);
        match verdict {
            Verdict::RetryAfter(hint) => {
                self.filters_hint = self.filters_hint.max(Some(Span::new(hint)));
            }
            Verdict::Conflict => self.was_called_conflict = true,
            Verdict::Overloaded => self.was_called_overload = true,
            Verdict::Retry | Verdict::Stop => {}
        }
    }

    #[inline]
    fn rule_out(&mut self) {
        self.is_asked_for = Some(false);
        self.filters_hint = None;
    }
}

/// What the call and its guards ask.
impl Failure {
    pub(crate) const NOT_YET: Self = Self {
        is_not_yet: true,
        ..UNFILTERED
    };

    /// Reads the error, unless a filter has.
    #[inline]
    pub(crate) fn read_once(&mut self, read: impl FnOnce() -> Reading) {
        if !core::mem::replace(&mut self.is_read, true) {
            self.reading = read();
        }
    }

    #[inline]
    pub(crate) fn reading(&self) -> &Reading {
        &self.reading
    }

    /// Whether no filter has judged the error.
    pub(crate) fn is_unjudged(&self) -> bool {
        self.is_asked_for.is_none()
    }

    /// Whether the error is worth a retry. A server's refusal of one stands unless a filter asks for
    /// the error.
    #[inline]
    pub(crate) fn is_retryable(&self) -> bool {
        self.is_asked_for
            .or(self.reading.server_allows_retry)
            .unwrap_or(true)
    }

    /// The longest hint of the filters and the server, if the error is worth a retry.
    pub(crate) fn hint(&self) -> Option<Span> {
        self.filters_hint
            .max(self.reading.hint)
            .filter(|_| self.is_retryable())
    }

    /// The least that a retry has to wait. It may be a worker's, after any error.
    #[inline]
    pub(crate) fn longest_hint(&self) -> Option<Span> {
        self.filters_hint
            .max(self.reading.hint)
            .max(self.other_hint)
    }

    pub(crate) fn is_conflict(&self) -> bool {
        (self.was_called_conflict || self.reading().is_conflict()) && !self.is_cut_off
    }

    /// Whether it is a conflict or a definite refusal, so that nothing took effect.
    pub(crate) fn had_no_effect(&self) -> bool {
        self.is_conflict() || self.reading().is_definite_refusal && !self.is_cut_off
    }

    /// Whether our `timeout`, or any other, has ended the attempt.
    pub(crate) fn is_timeout(&self) -> bool {
        let Reading { cause, strain, .. } = *self.reading();
        self.is_cut_off || cause == Some(Cause::Timeout) || strain == Some(Strain::Slow)
    }

    /// Whether the service has said that it is full, or when to come back.
    pub(crate) fn is_overload(&self) -> bool {
        self.was_called_overload
            || self.reading().strain == Some(Strain::Full)
            || self.hint().is_some()
    }

    /// Whether the service has done no work for the attempt.
    pub(crate) fn was_turned_away(&self) -> bool {
        let was_refused = self.reading().is_definite_refusal || self.is_overload();
        was_refused && !self.is_cut_off && !self.has_progressed
    }
}

/// The blind spot that every class among the alternatives has.
#[cfg(feature = "std")]
#[inline]
fn shared_blind_spot(alternatives: &[&Match]) -> Option<BlindSpot> {
    let found = alternatives
        .iter()
        .find_map(|alternative| alternative.blind_spot)?;
    let is_blind = |alternative: &&Match| {
        alternative.verdict.is_none() && (!alternative.is_class || alternative.blind_spot.is_some())
    };
    alternatives.iter().all(is_blind).then_some(found)
}

/// The verdicts of the alternatives that match.
pub(crate) fn verdicts(alternatives: &[&Match]) -> impl Iterator<Item = Verdict> {
    let verdicts = alternatives
        .iter()
        .filter_map(|alternative| alternative.verdict);
    verdicts.filter(|verdict| verdict.retries())
}

/// `known` is what a class in `on` has read, perhaps from a driver that `except` does not know.
pub(crate) fn rules_out(except: &[&Match], known: Option<Cause>) -> bool {
    let has_cause = |cause| {
        except
            .iter()
            .any(|alternative| alternative.cause == Some(cause))
    };
    verdicts(except).next().is_some() || known.is_some_and(has_cause)
}
