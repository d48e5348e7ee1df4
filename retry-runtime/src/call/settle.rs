//! Takes a failed attempt: the guards learn from it, the policy decides, and one event says so.

use std::ops::ControlFlow;
use std::time::Duration;

use super::judgement::Finding;
use super::lesson::{Evidence, Lesson};
use super::notes::{Effects, Notes};
use super::options::Nested;
use super::run::AnyRunning;
use super::silenced;
use super::state::State;
use super::wait::{Pause, Purpose};
use crate::context::{self, Heard, Marks};
use crate::error::blind_spot::BlindSpot;
use crate::error::chain::links;
use crate::error::filter::UNFILTERED;
use crate::error::report::Report;
use crate::observe::guards::{BreakerState, WatchedBreaker};
use crate::observe::{News, Subject};
use crate::policy::{Limits, OwnBackoff, Policy, Reason, decide};
use crate::time::clock::{Moment, sooner};
use crate::time::entropy;

const WARN_AFTER_IF_FOREVER: u32 = 10;

/// What being held, or told to run once, does not cut short.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Exempt {
    No,
    /// A conflict, or progress. Under `nested = "outer"`, it is the whole transaction that has to run again.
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
        let lesson = if is_answer { Lesson::SUCCESS } else { evidence.lesson(running) };
        running.guarded.iter_mut().for_each(|guarded| guarded.end(lesson));

        if let Some(error) = &error {
            let is_transaction = options.is_some_and(|options| options.spoils_transaction.is_some());
            let of_driver = || BlindSpot::find(error.type_name, links(error.chain), Some(&[]));
            let blind_spot = if is_transaction && filter.is_open() { of_driver() } else { filter.blind_spot };
            blind_spot.into_iter().for_each(|blind_spot| self.site.warn_of(blind_spot, error.type_name));
            self.has_spoiled_transaction = context::read(|told| told.spoils_transaction).is_some_and(|is_spoiled_by| {
                // A statement that was cut off runs on, and may yet fail.
                running.is_cut_off()
                    || evidence.failure.spoils_transaction()
                    || evidence.is_conflict
                    || error.chain.is_some_and(is_spoiled_by)
            });
        }

        let heard = running.heard();
        let own = running.notes().map(|notes| notes.failed(evidence.left_no_trace)).unwrap_or_default();
        let has_progressed = own.progress.is_some();
        if has_progressed {
            context::read(|told| told.release(self.function(options)));
        }
        let exempt = match () {
            () if is_answer => Exempt::FromAll,
            () if has_progressed || evidence.is_conflict => Exempt::FromHold,
            () => Exempt::No,
        };
        let mut limits = self.limits(running, &heard, exempt, now);
        limits.effect = effect(running, &heard, &own, &policy, evidence.left_no_trace);
        let started = self.past().and_then(|history| history.attempt_start).or(options.and_then(|o| o.started));
        let ran_for = started.filter(|_| !is_answer && !evidence.is_timeout).map(|started| now.since(started));
        limits.starts_over = has_progressed || policy.starts_over_after(ran_for);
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
        let verdict = filter.with_longer_hint(evidence.verdict);
        let decision = decide(&mut schedule, &policy, verdict, limits, own_backoff, seed).and_then(pay);
        running.clear();

        let subject = Subject { error: error.as_ref(), failure: evidence.failure, ..self.subject(options) };
        let (attempt, max_attempts) = (self.attempts(), policy.max_attempts());
        let function = self.function(options);
        let wait = match decision {
            Ok(wait) => wait,
            Err(reason) => {
                self.end(reason, &subject, attempt, max_attempts);
                // A server that says not to retry has spent its own retries.
                if reason.is_giving_up() && !is_answer || evidence.failure.is_final {
                    context::tell(|heard| heard.note_gave_up(function));
                }
                if reason == Reason::Nested && context::read(|told| told.runs_once) {
                    silenced::tell(&subject, &evidence);
                }
                return ControlFlow::Break(());
            }
        };
        let pause = Pause::new(Purpose::Backoff, now, wait, &limits);
        #[cfg(all(feature = "chaos", feature = "testing"))]
        let pause = pause.shortened_to(crate::chaos::trial::real_part_of(wait, self.injected));
        let history = self.history(1);
        history.function = Some(function).filter(|_| !is_answer);
        for failing in heard.failing() {
            history.holds.get_or_insert_default().set(*failing, true);
        }
        history.last_failure = subject.limiter.and_then(|_| subject.failure_in_words()).map(Box::from);
        history.schedule = schedule;
        history.hedges = limits.hedges;
        history.max_attempts = max_attempts;
        history.pause = Some(pause);
        let written = options.and_then(|options| options.warn_after).or(self.site.warn_after);
        let warns =
            written.or(policy.is_forever().then_some(WARN_AFTER_IF_FOREVER)).is_some_and(|after| attempt >= after);
        News::Retry { subject: &subject, attempt, max_attempts, wait, warns }.publish();
        ControlFlow::Continue(())
    }

    /// What this attempt, its guards and the calls around it have to say against another.
    pub(super) fn limits(&self, running: &AnyRunning<'_>, heard: &Heard, exempt: Exempt, now: Moment) -> Limits {
        let options = running.options();
        let function = self.function(options);
        let has_key = running.notes().is_some_and(Notes::has_key);
        let is_left_to_outer = !has_key && context::read(|told| told.runs_once || exempt == Exempt::No && told.holds(function));
        let is_left_to_inner = match options.and_then(|options| options.nested) {
            Some(Nested::Inner) => !heard.gave_up().is_empty(),
            _ => heard.gave_up().contains(&function),
        };
        let deadline = sooner(context::read(|told| told.deadline), options.and_then(|options| options.deadline));
        let breaker = options.and_then(|options| options.breaker.as_ref());
        Limits {
            time_left: deadline.map_or(Duration::MAX, |deadline| deadline.end.since(now)),
            effect: None,
            was_last: running.notes().is_some_and(Notes::is_last),
            forbids_repeat: running.notes().is_some_and(Notes::forbids_repeat),
            is_nested: exempt != Exempt::FromAll && (is_left_to_outer || is_left_to_inner),
            breaker_is_open: breaker.is_some_and(|breaker| breaker.state() == BreakerState::Open),
            is_paced: options.is_some_and(|options| options.limiter.is_some()),
            clamps_long_hint: self.site.clamps_long_hint,
            starts_over: false,
            hedges: self.past().map_or(0, |history| history.hedges),
        }
    }
}

/// Why a retry could repeat an effect, if it could.
fn effect(
    running: &AnyRunning<'_>,
    heard: &Heard,
    own: &Effects,
    policy: &Policy,
    left_no_trace: bool,
) -> Option<Reason> {
    if running.notes().is_some_and(|notes| notes.is_idempotent) {
        return None;
    }
    let mut marks = Marks::default();
    // This call was then a part of its caller's commit.
    if context::read(|told| told.is_committing) && !left_no_trace {
        marks.add_doubt();
        context::tell(|heard| heard.marks.add(marks));
    }
    marks.add(heard.marks);
    marks.add(own.marks);
    let has_shutdown = running.options().is_some_and(|options| options.has_shutdown);
    // Its attempts do new work, so only the latest commit could be repeated.
    let is_long_lived = policy.healthy_spell().is_some() || policy.is_forever() && has_shutdown;
    let is_doubt_since = |since| marks.doubts > 0 && marks.latest_doubt > since;
    let is_in_doubt = match is_long_lived {
        true => is_doubt_since(own.cleared.max(marks.latest_commit)),
        false => is_doubt_since(own.cleared) || marks.running > 0,
    };
    if is_in_doubt {
        running.notes().into_iter().for_each(|notes| notes.note_doubts(marks.doubts));
        return Some(Reason::InDoubt);
    }
    (!is_long_lived && marks.latest_commit > own.cleared).then_some(Reason::Committed)
}

/// For the waits that the schedule does not give.
pub(super) fn jittered(wait: Duration, policy: &Policy) -> Duration {
    if policy.has_jitter() { wait.mul_f64((entropy::seed() % 1_000 + 1) as f64 / 1_000.0) } else { wait }
}
