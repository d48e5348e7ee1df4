//! What a call remembers from one attempt to the next, and the one way in which it ends.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::borrow::Cow;
use std::cell::OnceCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

use super::pause::Pause;
use crate::engine::error::LastFailure;
use crate::engine::error::report::Report;
use crate::engine::events::{self, CallEvent, Severity};
use crate::engine::failure::Failure;
use crate::engine::guard::{Guard, Interruption, Overview, Refusal};
use crate::engine::policy::{Policy, Reason, Schedule};
use crate::engine::policy_patch;
use crate::engine::reading::Reading;
use crate::engine::scope::{self, FunctionId, Holds, Ledger, Scope};
use crate::engine::site::{Lifetime, Site};
use crate::engine::span::Span;
use crate::engine::switches;
use crate::engine::time::clock::{self, Moment};
use crate::engine::time::simulation;

/// All of a [`Call`](super::Call) but its guards. It is not generic, so a program holds one copy of
/// its code.
pub struct CallState {
    pub(crate) site: &'static Site,
    pub(crate) scope: Scope,
    /// Set while the call is *open*, which means that its end will be reported. A call opens when
    /// it starts if anyone observes it, and else when it first has to wait.
    opened_at: Option<Moment>,
    /// It is dropped by hand, or its destructor would be a part of every annotated function.
    pub(super) history: ManuallyDrop<Option<Box<History>>>,
    /// See [`is_eventful`](Self::is_eventful). The optimizer merges the tests of a number, and not
    /// those of a `bool`.
    eventful: u8,
    /// Its unfinished tasks stop no retry, and it is no part of a commit around it.
    pub(crate) is_idempotent: bool,
    /// Why the call has ended. A success that nobody has to hear of leaves this `None`.
    pub(super) reason: Option<Reason>,
    /// Whether the future is between polls. If it is dropped then, no panic is its own.
    pub(crate) is_suspended: bool,
    /// Whether a test has interfered with the latest attempt.
    pub(crate) is_injected: bool,
}

/// All that a call only needs once it has had to wait, has hedged, or has failed in a transaction.
#[derive(Default)]
pub(crate) struct History {
    /// How many attempts have started.
    pub(crate) attempts: u32,
    /// The start of the latest attempt, unless that is the first and nothing delayed it.
    pub(crate) attempt_start: Option<Moment>,
    pub(crate) max_attempts: Option<u32>,
    pub(crate) schedule: Option<Schedule>,
    /// How many hedges count towards `max`.
    pub(crate) hedges: u32,
    /// A server has told an attempt not to retry, and that attempt's result may not be the call's.
    pub(crate) was_told_to_stop: bool,
    pub(super) waited: Span,
    pub(super) pause: Option<Pause>,
    /// The end of the latest wait. A blocking wait does not move a paused tokio clock, and still
    /// uses up the deadline.
    pub(super) reached: Option<Moment>,
    /// What the call ends with, if it ends before its next attempt.
    pub(super) refusal: Option<Refusal>,
    /// Whether that refusal came in a queue, and has yet to be answered.
    pub(super) was_refused_in_queue: bool,
    /// The latest error that was none of the library's own. It is only kept by a call that may
    /// make an error of the library's.
    pub(super) last_failure: LastFailure,
    /// The latest error of the library's own that quotes no earlier one.
    pub(super) last_own_error: LastFailure,
    /// The call is a poll whose last look was rejected, or it has failed after such a poll.
    pub(super) ends_with_unfinished_poll: bool,
    /// The call has failed, and would have retried if no caller did that.
    pub(super) leaves_retry_to_caller: bool,
    pub(super) is_shut_down: bool,
    /// The call is a worker, and its latest attempt has left a commit in doubt.
    pub(super) goes_on_in_doubt: bool,
    /// The functions that were failing inside its attempts, and now get one attempt each.
    pub(super) holds: Option<Arc<Holds>>,
    /// The latest attempt has failed, so a caller that drops the call now has to hold it.
    pub(super) is_failing: bool,
    /// Whether the transaction around the call has to see its error, so that no `fallback` may
    /// take that.
    pub(super) has_spoiled_transaction: bool,
}

/// A failed attempt, with its error if it had one.
#[derive(Clone, Copy)]
pub(super) struct Failed<'a> {
    pub(super) failure: &'a Failure,
    pub(super) error: Option<&'a Report<'a>>,
}

impl CallState {
    #[inline(always)]
    pub(crate) fn new(site: &'static Site) -> Self {
        Self {
            site,
            scope: Scope::new(FunctionId::of(site)),
            eventful: switches::observing(),
            is_idempotent: false,
            opened_at: None,
            history: ManuallyDrop::new(None),
            reason: None,
            is_suspended: false,
            is_injected: false,
        }
    }

    /// Whether the call has more to it than one attempt that nobody has to hear of. It stands for
    /// all the rest, so that each step of the commonest call only has one thing to test.
    #[inline(always)]
    pub(super) fn is_eventful(&self) -> bool {
        self.eventful != 0
    }

    #[inline]
    pub(super) fn make_eventful_if(&mut self, condition: bool) {
        self.eventful |= u8::from(condition);
    }

    #[inline]
    pub(super) fn make_eventful(&mut self) {
        self.eventful = 1;
    }

    #[inline(always)]
    pub(crate) fn is_open(&self) -> bool {
        self.opened_at.is_some()
    }

    /// `now` spares it a reading of the clock.
    pub(crate) fn open(&mut self, now: Option<Moment>) {
        if !self.is_open() && self.reason.is_none() {
            count_call(1);
            self.make_eventful();
            self.opened_at = Some(now.unwrap_or_else(clock::now));
        }
    }

    /// When the latest attempt started, if the call has noted that.
    pub(super) fn attempt_start(&self) -> Option<Moment> {
        self.history()
            .and_then(|history| history.attempt_start)
            .or(self.opened_at)
    }

    #[inline(always)]
    pub(crate) fn history(&self) -> Option<&History> {
        self.history.as_deref()
    }

    #[inline]
    pub(crate) fn history_mut(&mut self) -> Option<&mut History> {
        self.history.as_deref_mut()
    }

    /// If there is no history yet, it begins with this many `attempts`.
    pub(crate) fn make_history(&mut self, attempts: u32) -> &mut History {
        self.open(None);
        self.make_eventful();
        self.history.get_or_insert_with(|| {
            let mut history = Box::<History>::default();
            history.attempts = attempts;
            history
        })
    }

    /// How many attempts have started. Ask this only once one has been admitted.
    #[inline]
    pub(crate) fn attempts(&self) -> u32 {
        self.history().map_or(1, |history| history.attempts)
    }

    pub(super) fn last_failure(&self) -> LastFailure {
        self.history()
            .map(|history| history.last_failure.clone())
            .unwrap_or_default()
    }

    #[cold]
    pub(super) fn name_last_failure(&self, interruption: &mut Interruption) {
        if let Interruption::TimedOut(timed_out) = interruption {
            timed_out.last_failure = self.last_failure();
        }
    }

    pub(crate) fn now(&self) -> Moment {
        let reached = self.history().and_then(|history| history.reached);
        clock::now().max(reached.unwrap_or(Moment::LONG_AGO))
    }

    /// The call's policy, with the override that is in force now.
    #[inline]
    pub(crate) fn policy(&self, overview: &Overview<'_>) -> Cow<'static, Policy> {
        match overview.computed.and_then(|it| it.policy.as_ref()) {
            None if !policy_patch::is_installed() => Cow::Borrowed(self.site.policy()),
            computed => {
                let own = computed.unwrap_or_else(|| self.site.policy());
                Cow::Owned(policy_patch::policy(self.site, own))
            }
        }
    }

    #[inline]
    pub(super) fn is_worker(&self) -> bool {
        self.site.lifetime == Lifetime::Worker
    }

    pub(super) fn is_endless(&self) -> bool {
        self.site.lifetime == Lifetime::EndlessStream
    }

    /// A fallback stands in for work that did not happen. After a key, nobody can know that.
    pub(super) fn may_fall_back(&self) -> bool {
        let ledger = self.scope.ledger();
        let is_unharmed = ledger.objection().is_none() || self.is_worker();
        is_unharmed && !ledger.has_key() && !self.has_spoiled_transaction()
    }

    fn has_spoiled_transaction(&self) -> bool {
        self.history().is_some_and(|it| it.has_spoiled_transaction)
    }

    /// Whatever has stopped a call that is in doubt, its callers and its operators most need to
    /// know of the doubt.
    #[inline]
    pub(super) fn reason_for_failure(&self, stopped_by: Reason) -> Reason {
        let is_in_doubt = stopped_by != Reason::Shutdown && self.scope.is_in_doubt();
        if is_in_doubt {
            Reason::InDoubt
        } else {
            stopped_by
        }
    }

    /// Whether anyone would get an event of this call.
    #[inline]
    pub(super) fn is_wanted(&self, severity: Option<Severity>) -> bool {
        events::is_observed()
            || severity.is_some_and(|severity| events::is_logged(self.site, severity))
    }

    pub(super) fn event<'a>(
        &self,
        severity: Option<Severity>,
        overview: &Overview<'a>,
        failed: Option<Failed<'a>>,
    ) -> CallEvent<'a> {
        CallEvent {
            site: self.site,
            severity,
            attempts: self.attempts(),
            max_attempts: self.history().and_then(|history| history.max_attempts),
            breaker: overview.breaker,
            limiter: overview.queue,
            error: failed.and_then(|failed| failed.error),
            reading: failed.map_or(&Reading::UNKNOWN, |failed| failed.failure.reading()),
            text: OnceCell::new(),
            is_injected: self.is_injected,
            has_fallback: self.site.has_fallback && self.may_fall_back(),
        }
    }

    #[cold]
    pub(crate) fn succeeded(&mut self, guards: &dyn Guard) {
        self.scope.change_ledger(Ledger::succeed);
        if scope::may_be_held() {
            scope::read(|inherited| inherited.note_success(self.scope.function));
        }
        if self.is_open() {
            self.end(Reason::Success, guards, self.attempts(), None);
        } else {
            self.reason = Some(Reason::Success);
        }
    }

    /// The one way in which a call ends that anyone may have to hear of.
    #[inline(always)]
    pub(super) fn end(
        &mut self,
        reason: Reason,
        guards: &dyn Guard,
        attempts: u32,
        failed: Option<Failed<'_>>,
    ) {
        if self.is_wanted(self.severity_of_end(reason)) {
            self.publish_end(reason, guards, attempts, failed);
        }
        // This comes last, so that a call whose error panics in its `Display` ends as `Panicked`.
        self.reason = Some(reason);
        if self.opened_at.take().is_some() {
            count_call(-1);
        }
    }

    #[inline(never)]
    fn publish_end(
        &self,
        reason: Reason,
        guards: &dyn Guard,
        attempts: u32,
        failed: Option<Failed<'_>>,
    ) {
        let overview = Overview::of(guards);
        let mut call = CallEvent {
            attempts,
            ..self.event(self.severity_of_end(reason), &overview, failed)
        };
        if failed.is_some() {
            call.max_attempts = self.policy(&overview).max_attempts();
        }
        let elapsed = self
            .opened_at
            .map_or(Duration::ZERO, |opened_at| clock::now().since(opened_at));
        let waited = self
            .history()
            .map_or(Duration::ZERO, |history| history.waited.duration());
        call.publish_end(reason, elapsed, waited);
    }

    /// `None` for an end that is not logged.
    #[inline]
    fn severity_of_end(&self, reason: Reason) -> Option<Severity> {
        let was_retried = self
            .history()
            .is_some_and(|history| history.schedule.is_some());
        Some(match reason {
            // Only an observed call knows of these, and the log must not depend on the observers.
            Reason::Success | Reason::Cancelled | Reason::Panicked if !was_retried => return None,
            Reason::Success => Severity::Info,
            Reason::Permanent | Reason::Cancelled | Reason::Shutdown => Severity::Debug,
            _ if reason.is_refusal() => Severity::Debug,
            // The transaction around the call deals with its error.
            Reason::Nested if self.has_spoiled_transaction() => Severity::Debug,
            _ => Severity::Warn,
        })
    }

    /// Ends a call that was dropped or has panicked, and passes what is left of any call on to its
    /// caller.
    #[cold]
    #[inline(never)]
    fn close(&mut self) {
        if self.reason.is_none() {
            self.end_early();
        }
        if self
            .history()
            .is_some_and(|history| history.ends_with_unfinished_poll)
        {
            scope::report(|caller| caller.inner_calls.had_unfinished_poll = true);
        }
        self.scope.close();
        *self.history = None;
    }

    fn end_early(&mut self) {
        let has_panicked = std::thread::panicking() && !self.is_suspended;
        let is_in_doubt = !self.is_worker() && self.scope.ledger().has_lasting_doubt();
        // An attempt that is dropped between its polls has noted this itself.
        if !self.is_suspended {
            self.scope.note_unclear_failure();
        }
        let reason = match (has_panicked, is_in_doubt) {
            (false, true) => Reason::InDoubt,
            _ if !self.is_open() => return,
            (false, false) => Reason::Cancelled,
            (true, _) => Reason::Panicked,
        };
        self.end(reason, &(), self.attempts(), None);
        if self.history().is_some_and(|history| history.is_failing) {
            scope::report(|caller| caller.inner_calls.note_failing(self.scope.function));
        }
    }
}

impl Drop for CallState {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_eventful() {
            self.close();
        }
    }
}

/// A simulation gives the attempts that are running more time before it moves its clock.
fn count_call(change: isize) {
    if let Some(simulation) = simulation::current() {
        simulation.count_call(change);
    }
}
