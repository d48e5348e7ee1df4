//! Takes a failed attempt: the guards learn from it, the policy decides, and one event says so.

use std::ops::ControlFlow;
use std::time::Duration;

use super::Options;
use super::judgement::Finding;
use super::lesson::{Evidence, Lesson};
use super::notes::Notes;
use super::options::Nested;
use super::run::AnyRunning;
use super::site::Lifetime;
use super::state::{History, State};
use super::wait::{Pause, Purpose};
use crate::scope::{self, Effect, FunctionId, InnerCalls, Ledger};
use crate::error::{Failure, LastFailure};
use crate::error::blind_spot::BlindSpot;
use crate::error::chain::links;
use crate::error::filter::UNFILTERED;
use crate::error::report::Report;
use crate::observe::guards::{BreakerState, WatchedBreaker};
use crate::observe::{News, Subject};
use crate::policy::{Limits, OwnBackoff, Policy, Reason, Verdict, decide};
use crate::time::clock::{Moment, sooner};
use crate::time::entropy;

const WARN_AFTER_IF_FOREVER: u32 = 10;

/// What being held, or told to run once, does not cut short.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Exempt {
    No,
    /// Progress. Under `nested = "outer"`, it is the whole transaction that has to run again.
    FromHold,
    /// A poll.
    FromAll,
}

impl State {
    pub(super) fn failed(
        &mut self,
        running: &mut AnyRunning<'_>,
        finding: Finding,
        error: Option<Report<'_>>,
        own_backoff: OwnBackoff<'_>,
    ) -> ControlFlow<()> {
        let now = self.now();
        self.open(Some(now));
        let options = running.options();
        let policy = self.policy(options);
        let is_answer = matches!(finding, Finding::NotYet);
        let filter = if let Finding::Failed(filter) = finding { filter } else { UNFILTERED };
        let evidence = Evidence::new(filter, error.as_ref(), running.is_cut_off());
        let inner_calls = self.scope.end_attempt();
        let started = self.past().and_then(|history| history.attempt_start).or(options.and_then(|o| o.started));
        let has_lasted = policy.starts_over_after(started.map(|started| now.since(started)));
        let is_endless = self.site.lifetime == Lifetime::EndlessStream;
        // However it ended, a source that lasted was healthy.
        if let Some(guarded) = running.guarded.first().filter(|it| is_endless && it.has_source && has_lasted) {
            guarded.options.notes.note_progress(now);
        }
        let lesson = if is_answer { Lesson::SUCCESS } else { evidence.lesson(running, &inner_calls) };
        running.guarded.iter_mut().for_each(|guarded| guarded.end(lesson));

        let mut has_failed_transaction = false;
        if let Some(error) = &error {
            let is_transaction = options.is_some_and(|options| options.is_transaction);
            let of_driver = || BlindSpot::find(error.type_name, links(error.chain), Some(&[]));
            let blind_spot = if is_transaction && filter.is_open() { of_driver() } else { filter.blind_spot };
            blind_spot.into_iter().for_each(|blind_spot| self.site.warn_of(blind_spot, error.type_name));
            if let Some(classes) = scope::read(|inherited| inherited.transaction) {
                has_failed_transaction = evidence.failure.spoils_transaction()
                    || evidence.is_conflict
                    || Failure::of_links(links(error.chain), classes).spoils_transaction();
                // A statement that was cut off runs on, and may yet fail.
                self.has_spoiled_transaction = has_failed_transaction || running.is_cut_off();
            }
        }

        let has_progressed = running.notes().is_some_and(Notes::take_progress);
        if has_progressed {
            scope::read(|inherited| inherited.note_success(self.scope.function));
        }
        let exempt = match () {
            () if is_answer => Exempt::FromAll,
            () if has_progressed => Exempt::FromHold,
            () => Exempt::No,
        };
        let ledger = self.enter_failure_in_ledger(evidence.left_no_trace);
        let mut limits = self.limits(running, &inner_calls, exempt, now);
        limits.objection = self.objection(&ledger).or(limits.objection);
        // This also holds inside a `fallback`, which otherwise keeps its retries.
        limits.is_nested |= has_failed_transaction && !ledger.has_key();
        limits.is_uncounted = is_answer && is_endless;
        limits.starts_over = has_progressed || has_lasted && !is_answer && !evidence.is_timeout;
        if limits.starts_over {
            limits.hedges = 0;
        }

        let is_free = is_answer || !lesson.costs_budget;
        let pay = |wait: Duration| match is_free || running.guarded.iter().all(|guarded| guarded.pay_for_retry()) {
            true => Ok(wait),
            false if !policy.is_forever() => Err(Reason::Budget),
            false => Some(wait.max(jittered(policy.longest_wait(), &policy)))
                .filter(|wait| *wait <= limits.time_left)
                .ok_or(Reason::Deadline),
        };
        let mut schedule = self.past().and_then(|history| history.schedule.clone());
        let seed = || options.and_then(|options| options.seed).unwrap_or_else(entropy::seed);
        let goes_on_in_doubt = self.is_worker() && ledger.is_in_doubt();
        let follows_unfinished_poll = inner_calls.had_unfinished_poll && !is_answer && !running.is_cut_off() && !has_progressed;
        let verdict = match filter.with_longer_hint(evidence.verdict) {
            Verdict::Stop if self.is_worker() && self.worker_outlasts(&evidence, &inner_calls, goes_on_in_doubt) => {
                Verdict::retry_after(evidence.failure.hint)
            }
            // The poll has had all its time, and nobody can tell which error it has become.
            _ if follows_unfinished_poll && !filter.is_named && !self.is_worker() => Verdict::Stop,
            verdict => verdict,
        };
        let decision = decide(&mut schedule, &policy, verdict, limits, own_backoff, seed).and_then(pay);
        let was_cut_off = running.is_cut_off();
        running.clear();

        let subject = Subject { error: error.as_ref(), failure: evidence.failure, ..self.subject(options) };
        let (attempt, max_attempts) = (self.attempts(), policy.max_attempts());
        let function = self.scope.function;
        let wait = match decision {
            Ok(wait) => wait,
            Err(reason) => {
                self.end(self.reason_for_failure(reason), &subject, attempt, max_attempts);
                // A server that says not to retry has spent its own retries.
                if reason.is_giving_up() && !is_answer || evidence.failure.is_final {
                    scope::report(|caller| caller.inner_calls.note_gave_up(function));
                    scope::read(|inherited| inherited.note_give_up(function));
                }
                let is_left_to_inner = options.is_some_and(|it| it.nested == Some(Nested::Inner)) && !inner_calls.gave_up().is_empty();
                let leaves_retry_to_caller = reason == Reason::Nested && !is_left_to_inner;
                let ends_with_unfinished_poll = is_answer && self.site.is_poll || follows_unfinished_poll;
                if leaves_retry_to_caller || ends_with_unfinished_poll {
                    let history = self.history(1);
                    history.max_attempts = max_attempts;
                    history.leaves_retry_to_caller = leaves_retry_to_caller;
                    history.ends_with_unfinished_poll = ends_with_unfinished_poll;
                }
                return ControlFlow::Break(());
            }
        };
        let pause = Pause::new(Purpose::Backoff, now, wait, &limits);
        #[cfg(all(feature = "chaos", feature = "testing"))]
        let pause = pause.shortened_to(crate::chaos::trial::real_part_of(wait, self.injected));
        let may_name_failure = self.site.is_poll || options.is_some_and(Options::may_make_own_error);
        let history = self.history(1);
        history.is_failing = !is_answer;
        history.hold(inner_calls.failing(), function, limits.starts_over);
        if let Some(error) = error.as_ref().filter(|_| may_name_failure) {
            history.remember(&subject, LastFailure::in_chain(error.chain), was_cut_off);
        }
        history.schedule = schedule;
        history.hedges = limits.hedges;
        history.max_attempts = max_attempts;
        history.pause = Some(pause);
        history.goes_on_in_doubt = goes_on_in_doubt;
        let written = options.and_then(|options| options.warn_after).or(self.site.warn_after);
        let warn_after = written.or(policy.is_forever().then_some(WARN_AFTER_IF_FOREVER));
        let is_routine = is_endless && (is_answer || has_progressed) || is_answer && written.is_none();
        let warns = goes_on_in_doubt || !is_routine && warn_after.is_some_and(|after| attempt >= after);
        News::Retry { subject: &subject, attempt, max_attempts, wait, warns }.publish();
        ControlFlow::Continue(())
    }

    /// Gives the ledger as the failed attempt leaves it.
    fn enter_failure_in_ledger(&mut self, left_no_trace: bool) -> Ledger {
        if !left_no_trace {
            self.scope.note_unclear_failure();
            if self.is_part_of_commit() {
                self.scope.note(Effect::InDoubt);
            }
        }
        self.scope.change_ledger(Ledger::fail_attempt);
        self.scope.ledger()
    }

    /// Whether the call runs in the step of a caller's commit, so that each of its attempts may take effect.
    pub(super) fn is_part_of_commit(&self) -> bool {
        !self.scope.is_idempotent && scope::is_in_commit()
    }

    /// The next attempt of a worker does new work, and so repeats none of the commits inside it.
    fn objection(&self, ledger: &Ledger) -> Option<Reason> {
        ledger.objection().filter(|_| !self.is_worker() || self.is_part_of_commit())
    }

    /// Whether an error that the filters rule out was only about one piece of a worker's work.
    fn worker_outlasts(&self, evidence: &Evidence<'_>, inner_calls: &InnerCalls, is_in_doubt: bool) -> bool {
        let is_left_to_on_doubt = is_in_doubt && self.site.has_on_doubt;
        let is_from_poll = inner_calls.had_unfinished_poll;
        evidence.is_refusal_by_guard(inner_calls) || evidence.failure.is_final || is_from_poll || is_left_to_on_doubt
    }

    /// What this attempt, its guards and the calls around it have to say against another.
    pub(super) fn limits(&self, running: &AnyRunning<'_>, inner_calls: &InnerCalls, exempt: Exempt, now: Moment) -> Limits {
        let options = running.options();
        let function = self.scope.function;
        let has_key = running.notes().is_some_and(Notes::has_key);
        let is_left_to_outer = !has_key && scope::read(|inherited| inherited.runs_once || exempt == Exempt::No && inherited.holds(function));
        let is_left_to_inner = options.is_some_and(|it| it.nested == Some(Nested::Inner)) && !inner_calls.gave_up().is_empty();
        // In a recursion, only the outermost call retries, or each level would walk all those beneath it again.
        let is_left_to_root = inner_calls.gave_up().contains(&function) && scope::is_directly_in(function) && !has_key;
        let own_deadline = options.and_then(|options| options.deadline);
        let deadline = sooner(scope::read(|inherited| inherited.deadline), own_deadline);
        let breaker = options.and_then(|options| options.breaker.as_ref());
        Limits {
            time_left: deadline.map_or(Duration::MAX, |deadline| deadline.end.since(now)),
            looks_at_deadline: self.site.is_poll && deadline == own_deadline,
            objection: running.notes().is_some_and(Notes::forbids_repeat).then_some(Reason::NotRepeatable),
            was_last: running.notes().is_some_and(Notes::is_last),
            is_nested: exempt != Exempt::FromAll && (is_left_to_outer || is_left_to_root || is_left_to_inner),
            breaker_is_open: breaker.is_some_and(|breaker| breaker.state() == BreakerState::Open),
            is_paced: options.is_some_and(|options| options.limiter.is_some()),
            clamps_long_hint: self.site.clamps_long_hint,
            starts_over: false,
            is_uncounted: false,
            hedges: self.past().map_or(0, |history| history.hedges),
        }
    }
}

impl History {
    /// Leaves one attempt for each call to the functions that were `failing` inside the attempt of `own`.
    fn hold(&mut self, failing: &[FunctionId], own: FunctionId, starts_over: bool) {
        if let Some(holds) = self.holds.as_ref().filter(|_| starts_over) {
            holds.forget(own);
        }
        for &function in failing {
            let holds = self.holds.get_or_insert_default();
            if function == own {
                holds.hold_for_the_call(function);
            } else {
                holds.hold(function, scope::read(|inherited| inherited.has_freed(function)));
            }
        }
    }

    /// `quoted` is what the error names as its last failure, if it is one of the library's own.
    fn remember(&mut self, failed: &Subject<'_>, quoted: Option<LastFailure>, was_cut_off: bool) {
        let text = LastFailure::new(failed.failure_in_words());
        match quoted {
            Some(quoted) if quoted != LastFailure::default() => self.last_failure = quoted,
            None if !was_cut_off => self.last_failure = text,
            _ => self.last_own_error = text,
        }
    }
}

/// For the waits that the schedule does not give.
pub(super) fn jittered(wait: Duration, policy: &Policy) -> Duration {
    if policy.has_jitter() { wait.mul_f64((entropy::seed() % 1_000 + 1) as f64 / 1_000.0) } else { wait }
}
