//! What a failed attempt tells each guard. The guide's page on breakers has this as a table.

use std::io::{self, ErrorKind};
use std::time::Duration;

use super::run::AnyRunning;
use crate::error::chain::{Link, downcast, links};
use crate::error::filter::Filter;
use crate::error::report::Report;
use crate::error::{Cause, Failure, Strain};
use crate::guard::Outcome;
use crate::guard::limiter::Feedback;
use crate::policy::Verdict;
use crate::scope::InnerCalls;

/// An attempt's error, with all that has been made of it.
pub(super) struct Evidence<'a> {
    pub(super) verdict: Verdict,
    pub(super) failure: Failure,
    pub(super) is_conflict: bool,
    /// A conflict or a definite refusal: nothing took effect.
    pub(super) left_no_trace: bool,
    /// By our `timeout`, or by any other.
    pub(super) is_timeout: bool,
    was_called_overload: bool,
    chain: Option<Link<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct Lesson {
    pub(super) breaker: Outcome,
    pub(super) limiter: Feedback,
    pub(super) pause: Option<Duration>,
    pub(super) costs_budget: bool,
    /// The service did no work for it, so it gets its `cost` back.
    pub(super) was_turned_away: bool,
}

impl Lesson {
    pub(super) const SUCCESS: Self = Self::new(Outcome::Answered, Feedback::Succeeded);
    pub(super) const UNUSED: Self = Self::new(Outcome::Abandoned, Feedback::Unused);

    const fn new(breaker: Outcome, limiter: Feedback) -> Self {
        Self { breaker, limiter, pause: None, costs_budget: true, was_turned_away: false }
    }
}

impl<'a> Evidence<'a> {
    pub(super) fn new(filter: Filter, error: Option<&Report<'a>>, is_cut_off: bool) -> Self {
        let chain = error.and_then(|error| error.chain);
        let failure = filter.failure.unwrap_or_else(|| Failure::of_chain(chain));
        // On Unix, a socket's read timeout is a `WouldBlock`.
        let would_block = |error: &io::Error| error.kind() == ErrorKind::WouldBlock;
        let is_conflict = (filter.was_called_conflict || failure.is_conflict()) && !is_cut_off;
        Self {
            verdict: filter.verdict(&failure),
            is_conflict,
            left_no_trace: is_conflict || failure.is_definite_refusal && !is_cut_off,
            is_timeout: is_cut_off
                || failure.cause == Some(Cause::Timeout)
                || failure.strain == Some(Strain::Slow)
                || links(chain).filter_map(downcast).any(would_block),
            was_called_overload: filter.was_called_overload,
            failure,
            chain,
        }
    }

    /// `open_error` may have left no trace of the refusal in the chain.
    pub(super) fn is_refusal_by_guard(&self, inner_calls: &InnerCalls) -> bool {
        self.failure.cause.map_or(inner_calls.were_refused, |cause| cause == Cause::Refusal)
    }

    /// The first row that matches applies.
    pub(super) fn lesson(&self, running: &AnyRunning<'_>, inner_calls: &InnerCalls) -> Lesson {
        let Some(attempt) = running.guarded.first() else { return Lesson::UNUSED };
        // A guard may outlive the run, and would then keep the next from retrying.
        #[cfg(all(feature = "chaos", feature = "testing"))]
        if crate::chaos::trial::is_running() {
            return Lesson { costs_budget: false, ..Lesson::new(Outcome::Abandoned, Feedback::Nothing) };
        }
        let Self { verdict, failure, is_conflict, is_timeout, .. } = *self;
        let (is_cut_off, has_limiter) = (running.is_cut_off(), attempt.options.limiter.is_some());
        let is_refusal = self.is_refusal_by_guard(inner_calls);
        let is_from_service = is_conflict || failure.cause == Some(Cause::Connection) || failure.status.is_some();
        let is_overload = self.was_called_overload || failure.strain.is_some() || verdict.hint().is_some();
        let for_failure = if is_overload { Feedback::Overloaded } else { Feedback::RoomToSpare };
        let is_rate_limit = failure.status == Some(429);
        let hint_paces = failure.may_be_rate_limit || has_limiter && failure.hint.is_none();
        let is_paced = is_rate_limit || hint_paces && verdict.hint().is_some();
        let lesson = Lesson::new;
        let lesson = match verdict {
            _ if is_refusal && links(self.chain).filter_map(downcast).any(|open| attempt.has_crowded_out(open)) => {
                lesson(Outcome::Crowded, Feedback::Nothing)
            }
            // Even an error from the service may be its answer to the same deadline.
            _ if attempt.is_past_outside_deadline() => lesson(Outcome::Abandoned, Feedback::Nothing),
            _ if (is_cut_off || !is_from_service) && attempt.had_too_little_time() => {
                lesson(Outcome::Abandoned, if is_timeout { Feedback::CutShort } else { Feedback::Nothing })
            }
            // Our `timeout` found it waiting for a limiter, and not for the service.
            _ if is_cut_off && inner_calls.were_queued && !inner_calls.were_running => {
                lesson(Outcome::Abandoned, Feedback::Nothing)
            }
            _ if is_cut_off => lesson(Outcome::Failed, Feedback::TimedOut),
            Verdict::Stop if is_refusal => lesson(Outcome::Abandoned, Feedback::Nothing),
            Verdict::Stop if is_timeout => lesson(Outcome::Failed, Feedback::TimedOut),
            Verdict::Stop if failure.is_final && !is_rate_limit => lesson(Outcome::Failed, for_failure),
            Verdict::Stop => lesson(Outcome::Answered, Feedback::RoomToSpare),
            _ if is_paced && has_limiter => {
                Lesson { costs_budget: false, ..lesson(Outcome::Abandoned, Feedback::Paced) }
            }
            _ if is_paced => lesson(Outcome::Paced, Feedback::Paced),
            _ if is_conflict => lesson(Outcome::Answered, Feedback::Contended),
            _ if is_timeout => lesson(Outcome::Failed, Feedback::TimedOut),
            _ => lesson(Outcome::Failed, for_failure),
        };
        let pause = verdict
            .hint()
            .filter(|_| matches!(lesson.limiter, Feedback::Overloaded | Feedback::Paced | Feedback::TimedOut));
        let is_full = self.was_called_overload || failure.strain == Some(Strain::Full) || verdict.hint().is_some();
        let was_turned_away = (failure.is_definite_refusal || is_full) && !is_cut_off;
        let lesson = Lesson { pause, costs_budget: lesson.costs_budget && !is_conflict, was_turned_away, ..lesson };
        match attempt.options.notes.progress() {
            Some(_) => Lesson { breaker: Outcome::Answered, costs_budget: false, was_turned_away: false, ..lesson },
            None => lesson,
        }
    }
}
