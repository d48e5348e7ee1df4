//! What a call remembers from one attempt to the next. It is not generic, so a program holds one copy of this code.

use std::cell::OnceCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

use super::retry_info::RetryInfo;
use super::run::AnyRunning;
use super::site::{Lifetime, Site};
use super::wait::Pause;
use super::{Interruption, Options, Refusal};
use crate::scope::{self, Holds, Ledger, Scope};
use crate::error::{Failure, LastFailure};
use crate::observe::guards::WatchedBreaker;
use crate::observe::{self, Ending, News, Subject};
use crate::policy::{Policy, Reason, Schedule};
use crate::settings::override_table;
use crate::time::clock::{self, Moment};

/// It is part of every future, so all that a first attempt can do without is boxed.
pub(super) struct State {
    pub(super) site: &'static Site,
    pub(super) scope: Scope,
    phase: Phase,
    /// Dropped by hand, or its destructor would be part of every annotated function.
    history: ManuallyDrop<Option<Box<History>>>,
    /// Whether the future is between polls. If it is dropped then, no panic is its own.
    pub(super) is_suspended: bool,
    /// Whether chaos touched the latest attempt.
    pub(super) injected: bool,
    /// Whether the transaction around the call has to see its error, so that no `fallback` may take it.
    pub(super) has_spoiled_transaction: bool,
    /// Only kept in a debug build.
    due: Step,
}

/// What a call's driver has to do next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    Ready,
    /// And then settle.
    Run,
    Nothing,
}

#[derive(Clone, Copy)]
enum Phase {
    /// Nothing has failed, and nothing is watching.
    Quiet,
    /// Since its start or, if nothing was watching then, its first setback.
    Open(Moment),
    Over(Reason),
}

/// What there is to remember once a call has had to wait, or has hedged.
#[derive(Default)]
pub(super) struct History {
    /// Those that have started.
    pub(super) attempts: u32,
    /// Of the latest, unless it is the first and nothing delayed it.
    pub(super) attempt_start: Option<Moment>,
    pub(super) max_attempts: Option<u32>,
    pub(super) schedule: Option<Schedule>,
    pub(super) hedges: u32,
    pub(super) waited: Duration,
    pub(super) pause: Option<Pause>,
    /// The end of the latest wait. A blocking one does not move a paused tokio clock, and still uses up the deadline.
    pub(super) reached: Option<Moment>,
    /// What the call ends with, if it ends before its next attempt.
    pub(super) refusal: Option<Refusal>,
    /// Whether that refusal came in the limiter's queue, and has yet to be answered.
    pub(super) was_refused_in_queue: bool,
    /// The latest error that was none of the library's own. It is only kept by a call that may make one of those.
    pub(super) last_failure: LastFailure,
    /// The latest that was, without an earlier one in its text.
    pub(super) last_own_error: LastFailure,
    /// The call is a poll whose last look was rejected, or it has failed after one such inside it.
    pub(super) ends_with_unfinished_poll: bool,
    /// It has failed, and would have retried if no caller did that.
    pub(super) leaves_retry_to_caller: bool,
    pub(super) is_shut_down: bool,
    /// The call is a worker, and its latest attempt has left a commit in doubt.
    pub(super) goes_on_in_doubt: bool,
    /// The functions that were failing inside its attempts.
    pub(super) holds: Option<Arc<Holds>>,
    /// Its latest attempt has failed, so a caller that drops it now has to hold it.
    pub(super) is_failing: bool,
}

impl State {
    #[inline]
    pub(super) fn new(site: &'static Site) -> Self {
        Self::in_scope(site, Scope::new(site.id(), false, None))
    }

    #[inline]
    pub(super) fn in_scope(site: &'static Site, scope: Scope) -> Self {
        Self {
            site,
            scope,
            phase: Phase::Quiet,
            history: ManuallyDrop::new(None),
            is_suspended: false,
            injected: false,
            has_spoiled_transaction: false,
            due: Step::Ready,
        }
    }

    /// Catches a loop written by hand that skips a step, whose attempts would then pass no guard.
    #[inline(always)]
    #[track_caller]
    pub(super) fn step(&mut self, taken: Step, next: Step) {
        if cfg!(debug_assertions) {
            let due = std::mem::replace(&mut self.due, next);
            assert!(due == taken, "the steps of a `Call` are out of order: `{due:?}` is due; see the module `call`");
        }
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open(_))
    }

    #[inline]
    pub(super) fn reason(&self) -> Option<Reason> {
        if let Phase::Over(reason) = self.phase { Some(reason) } else { None }
    }

    #[cold]
    pub(super) fn open_if_watched(&mut self, now: Option<Moment>) {
        if observe::is_watched() {
            self.open(now);
        }
    }

    /// Gives the call's time, as [`Phase::Open`] has it. `now` spares it a reading of the clock.
    pub(super) fn open(&mut self, now: Option<Moment>) -> Moment {
        if let Phase::Open(since) = self.phase {
            return since;
        }
        count_call(1);
        let since = now.unwrap_or_else(clock::now);
        self.phase = Phase::Open(since);
        since
    }

    #[inline]
    pub(super) fn has_history(&self) -> bool {
        self.history.is_some()
    }

    #[inline]
    pub(super) fn past(&self) -> Option<&History> {
        self.history.as_deref()
    }

    /// `attempts` have started, if there is no history yet.
    pub(super) fn history(&mut self, attempts: u32) -> &mut History {
        if self.reason().is_none() {
            self.open(None);
        }
        self.history.get_or_insert_with(|| Box::new(History { attempts, ..History::default() }))
    }

    /// Only while admission is being asked for.
    #[inline]
    pub(super) fn is_before_first_attempt(&self) -> bool {
        self.past().is_none_or(|history| history.attempts == 0)
    }

    /// Only once an attempt has been admitted.
    #[inline]
    pub(super) fn attempts(&self) -> u32 {
        self.past().map_or(1, |history| history.attempts)
    }

    pub(super) fn retry_info(&self) -> RetryInfo {
        self.past().map_or(RetryInfo::FIRST, |history| RetryInfo {
            attempt: history.attempts,
            max_attempts: history.max_attempts,
            wait: history.pause.as_ref().map_or(Duration::ZERO, |pause| pause.length),
        })
    }

    pub(super) fn last_failure(&self) -> LastFailure {
        self.past().map(|history| history.last_failure.clone()).unwrap_or_default()
    }

    #[cold]
    pub(super) fn name_last_failure(&self, interruption: &mut Interruption) {
        if let Interruption::TimedOut(timed_out) = interruption {
            timed_out.last_failure = self.last_failure();
        }
    }

    pub(super) fn now(&self) -> Moment {
        clock::now().max(self.past().and_then(|history| history.reached).unwrap_or(Moment::LONG_AGO))
    }

    /// With the override that is in force now.
    pub(super) fn policy(&self, options: Option<&Options>) -> Policy {
        let written = options.and_then(|options| options.policy).unwrap_or(*self.site.policy());
        override_table::policy_of(&self.site.function, written)
    }

    pub(super) fn is_worker(&self) -> bool {
        self.site.lifetime == Lifetime::Worker
    }

    /// A fallback stands in for work that did not happen. After a key, nobody can know that.
    pub(super) fn may_fall_back(&self) -> bool {
        let ledger = self.scope.ledger();
        !self.has_spoiled_transaction && !ledger.has_key() && (ledger.objection().is_none() || self.is_worker())
    }

    /// Whatever has stopped a call that is in doubt, its callers and its operators most need to know of the doubt.
    pub(super) fn reason_for_failure(&self, stopped_by: Reason) -> Reason {
        match stopped_by {
            Reason::Shutdown => stopped_by,
            _ if self.scope.ledger().is_in_doubt() => Reason::InDoubt,
            _ => stopped_by,
        }
    }

    pub(super) fn subject<'a>(&self, options: Option<&'a Options>) -> Subject<'a> {
        let breaker = options.and_then(|options| options.breaker.as_ref());
        Subject {
            function: &self.site.function,
            breaker: breaker.map(|breaker| breaker as &dyn WatchedBreaker),
            limiter: options.and_then(|options| options.limiter.as_ref()).map(|limiter| &**limiter.name()),
            error: None,
            failure: Failure::default(),
            text: OnceCell::new(),
            injected: self.injected,
            is_left_to_transaction: self.has_spoiled_transaction,
            has_fallback: self.site.function.has_fallback && self.may_fall_back(),
        }
    }

    #[cold]
    pub(super) fn succeeded(&mut self, running: &AnyRunning<'_>) {
        self.scope.change_ledger(Ledger::succeed);
        if !self.is_open() {
            return;
        }
        if scope::may_be_held() {
            scope::read(|inherited| inherited.note_success(self.scope.function));
        }
        self.end(Reason::Success, &self.subject(running.options()), self.attempts(), self.retry_info().max_attempts);
    }

    /// The one way in which an open call ends.
    pub(super) fn end(&mut self, reason: Reason, subject: &Subject<'_>, attempts: u32, max_attempts: Option<u32>) {
        let since = self.open(None);
        let was_retried = self.past().is_some_and(|history| history.schedule.is_some());
        let waited = self.past().map_or(Duration::ZERO, |history| history.waited);
        News::End(subject, Ending { reason, attempts, max_attempts, was_retried, since, waited }).publish();
        count_call(-1);
        // Only now, so that if the error's `Display` panics, the call still ends: as `Panicked`.
        self.phase = Phase::Over(reason);
    }

    /// Ends the call between two attempts.
    pub(super) fn end_without_result(&mut self, reason: Reason, options: Option<&Options>) {
        let attempts = self.past().map_or(0, |history| history.attempts);
        self.end(reason, &self.subject(options), attempts, self.retry_info().max_attempts);
    }

    /// Ends a call whose next attempt was refused, and reports that to the attempt around it.
    pub(super) fn end_refused(&mut self, reason: Reason, options: Option<&Options>, was_by_guard: bool) {
        self.step(Step::Ready, Step::Nothing);
        self.injected &= !was_by_guard;
        self.end_without_result(self.reason_for_failure(reason), options);
        scope::report(|caller| {
            caller.inner_calls.note_gave_up(self.scope.function);
            caller.inner_calls.were_refused |= was_by_guard;
        });
    }

    /// Ends a call that was dropped or has panicked, and passes what is left of any call to its caller.
    #[cold]
    #[inline(never)]
    fn close(&mut self) {
        let ledger = self.scope.ledger();
        let is_cut_off = self.reason().is_none() && !ledger.has_succeeded();
        if is_cut_off && !self.is_suspended {
            self.scope.note_unclear_failure();
        }
        let is_dropped_in_doubt = is_cut_off && self.is_suspended && !self.is_worker() && ledger.has_lasting_doubt();
        if self.is_open() || is_dropped_in_doubt {
            let reason = match self.is_suspended {
                true if is_dropped_in_doubt => Reason::InDoubt,
                true => Reason::Cancelled,
                false => Reason::Panicked,
            };
            self.end(reason, &self.subject(None), self.attempts(), self.retry_info().max_attempts);
            if self.past().is_some_and(|history| history.is_failing) {
                scope::report(|caller| caller.inner_calls.note_failing(self.scope.function));
            }
        }
        if self.past().is_some_and(|history| history.ends_with_unfinished_poll) {
            scope::report(|caller| caller.inner_calls.had_unfinished_poll = true);
        }
        self.scope.close();
        *self.history = None;
    }
}

impl Drop for State {
    #[inline]
    fn drop(&mut self) {
        if self.scope.has_reports() || !matches!(self.phase, Phase::Quiet) && (self.is_open() || self.has_history()) {
            self.close();
        }
    }
}

/// A sandbox gives attempts that are running more time before it moves its clock.
#[cfg_attr(not(feature = "testing"), expect(unused_variables))]
fn count_call(change: isize) {
    #[cfg(feature = "testing")]
    if let Some(sandbox) = crate::time::sandbox::current() {
        sandbox.clock.count_call(change);
    }
}
