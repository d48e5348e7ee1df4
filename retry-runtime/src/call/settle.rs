//! Takes a failed attempt: the guards learn from it, the policy decides, and one event says so.

use std::ops::ControlFlow;
use std::time::Duration;

use super::attempt::Notes;
use super::judgement::Finding;
use super::lesson::{Evidence, Lesson};
use super::options::Nested;
use super::run::AnyRunning;
use super::state::State;
use super::wait::{Pause, Purpose};
use crate::context;
use crate::error::filter::UNFILTERED;
use crate::error::report::Report;
use crate::observe::guards::{BreakerState, WatchedBreaker};
use crate::observe::{News, Subject};
use crate::policy::{Limits, OwnBackoff, Reason, decide};
use crate::time::clock::{Moment, sooner};
use crate::time::entropy;

const WARN_AFTER_IF_FOREVER: u32 = 10;

impl State {
    pub(super) fn failed(
        &mut self,
        running: &mut AnyRunning<'_>,
        finding: Finding,
        error: Option<Report<'_>>,
        own_backoff: OwnBackoff<'_>,
    ) -> ControlFlow<()> {
        self.open();
        let options = running.options();
        let policy = self.policy(options);
        let is_answer = matches!(finding, Finding::NotYet);
        let filter = if let Finding::Failed(filter) = finding { filter } else { UNFILTERED };
        let evidence = Evidence::new(filter, error.as_ref(), running.is_cut_off());
        let lesson = if is_answer { Lesson::SUCCESS } else { evidence.lesson(running, &policy) };
        running.guarded.iter_mut().for_each(|guarded| guarded.end(lesson));

        let was_committing = options.is_some_and(|options| options.notes.take_committing());
        let is_in_doubt = (was_committing || context::told().is_committing) && !evidence.is_conflict;
        if is_in_doubt {
            // Even if this call finds the error permanent, the one around it might not.
            context::tell(|heard| heard.are_in_doubt = true);
        }
        let now = self.now();
        let mut limits = self.limits(running, now);
        limits.is_in_doubt |= is_in_doubt;
        let started = self.past().and_then(|history| history.attempt_start).or(options.and_then(|o| o.started));
        limits.ran_for = started.filter(|_| !is_answer && !evidence.is_timeout).map(|started| now.since(started));
        if policy.starts_over_after(limits.ran_for) {
            limits.hedges = 0;
        }

        let is_free = is_answer || !lesson.costs_budget;
        let pay = |wait: Duration| match is_free || running.guarded.iter().all(|guarded| guarded.pay_for_retry()) {
            true => Ok(wait),
            false if !policy.is_forever() => Err(Reason::Budget),
            false => {
                Some(wait.max(policy.longest_wait())).filter(|wait| *wait <= limits.time_left).ok_or(Reason::Deadline)
            }
        };
        let mut schedule = self.past().and_then(|history| history.schedule.clone());
        let seed = || options.and_then(|options| options.seed).unwrap_or_else(entropy::seed);
        let verdict = filter.with_longer_hint(evidence.verdict);
        let decision = decide(&mut schedule, &policy, verdict, limits, own_backoff, seed).and_then(pay);
        running.clear();

        let subject = Subject { error: error.as_ref(), failure: evidence.failure, ..self.subject(options) };
        let (attempt, max_attempts) = (self.attempts(), policy.max_attempts());
        let wait = match decision {
            Ok(wait) => wait,
            Err(reason) => {
                self.end(reason, &subject, attempt, max_attempts);
                if reason.is_giving_up() && !is_answer {
                    context::tell(|heard| heard.gave_up = true);
                }
                return ControlFlow::Break(());
            }
        };
        let history = self.history(1);
        history.schedule = schedule;
        history.hedges = limits.hedges;
        history.max_attempts = max_attempts;
        history.pause = Some(Pause::new(Purpose::Backoff, now, wait, &limits));
        let written = options.and_then(|options| options.warn_after).or(self.site.warn_after);
        let warns =
            written.or(policy.is_forever().then_some(WARN_AFTER_IF_FOREVER)).is_some_and(|after| attempt >= after);
        News::Retry { subject: &subject, attempt, max_attempts, wait, warns }.publish();
        ControlFlow::Continue(())
    }

    /// What this attempt, its guards and the calls around it have to say against another.
    pub(super) fn limits(&self, running: &AnyRunning<'_>, now: Moment) -> Limits {
        let told = context::told();
        let options = running.options();
        let nested = options.and_then(|options| options.nested);
        let deadline = sooner(told.deadline, options.and_then(|options| options.deadline));
        let breaker = options.and_then(|options| options.breaker.as_ref());
        Limits {
            time_left: deadline.map_or(Duration::MAX, |deadline| deadline.end.since(now)),
            is_in_doubt: nested.is_some() && running.has_heard(|heard| heard.are_in_doubt),
            was_last: options.map(|options| &options.notes).is_some_and(Notes::is_last),
            is_nested: told.runs_once || nested == Some(Nested::Inner) && running.has_heard(|heard| heard.gave_up),
            breaker_is_open: breaker.is_some_and(|breaker| breaker.state() == BreakerState::Open),
            is_paced: options.is_some_and(|options| options.limiter.is_some()),
            clamps_long_hint: self.site.clamps_long_hint,
            ran_for: None,
            hedges: self.past().map_or(0, |history| history.hedges),
        }
    }
}
