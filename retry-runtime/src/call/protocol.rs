//! The steps of a call. They are inlined into every function, so each keeps all but a first-try success in a cold call.

use std::{fmt, io};
use std::ops::ControlFlow;
use std::time::Duration;

use super::attempt::Attempt;
use super::guarded::{Guarded, Turn};
use super::judgement::Finding;
use super::lesson::Lesson;
use super::notes::Notes;
use super::outcome::Outcome;
use super::retry_info::RetryInfo;
use super::run::{AnyRunning, Run, Running};
use super::call_info::CallInfo;
use super::site::Site;
use super::state::{State, Step};
use super::{HeldPermit, Interruption, Judgement, Options, Ready, Wait};
use crate::scope::{self, Classes, Ledger, Scope};
use crate::error::{LastFailure, NotReady, TimedOut};
use crate::policy::{OwnBackoff, Policy, Reason};
use crate::time::clock::Moment;
use crate::time::signal::{Signal, is_set_now};
use crate::watched;

/// One call, with its count and its waits. The [module](super) shows the loop that drives it.
///
/// `GUARDED` is 0 only in a function that has no [`Options`], whose future then needs no room for permits.
pub struct Call<'options, const GUARDED: usize = 1> {
    // First, so that a call which is dropped gives its permits back before anyone hears of its end.
    pub(super) running: Running<[Guarded<'options>; GUARDED]>,
    pub(super) state: State,
}

impl Call<'static, 0> {
    #[doc(hidden)]
    #[inline]
    pub fn plain(site: &'static Site) -> Self {
        Self { running: Running::new([]), state: State::new(site) }
    }
}

impl<'options> Call<'options> {
    /// Starts a call, and its deadline. The name is that in logs, metrics, overrides and chaos.
    ///
    /// The options can serve one call after another. Each has its own idempotency key.
    pub fn named(name: &'static str, options: &'options mut Options) -> Self {
        options.share_ledger();
        options.notes.start_anew();
        let mut call = Self::with(Site::of_name(name), options);
        // Its driver may take its time before the first attempt.
        call.running.guarded[0].now = None;
        call
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn with(site: &'static Site, options: &'options mut Options) -> Self {
        let now = options.start(site);
        let scope = Scope::new(options.function.unwrap_or(site.id()), options.notes.is_idempotent, options.notes.reports.clone());
        let mut guarded = Guarded::new(options);
        guarded.now = now;
        Self { running: Running::new([guarded]), state: State::in_scope(site, scope) }
    }

    /// The attempt that [`ready`](Self::ready) has admitted, for its body.
    #[inline]
    pub fn attempt(&self) -> Attempt<'options> {
        self.running.guarded[0].attempt(self.state.attempts(), self.state.site, self.state.scope.classes)
    }

    /// The time until the deadline of this call or of one around it, to tell a server. It is `None` once that has passed,
    /// since a first attempt is still made then.
    #[must_use]
    pub fn time_to_deadline(&self) -> Option<Duration> {
        let deadline = self.running.guarded[0].soonest_deadline()?;
        Some(deadline.end.since(self.state.now())).filter(|left| !left.is_zero())
    }

    /// Whether the calls around this one [leave it one attempt](crate::guide::layers#retries-add-up).
    #[must_use]
    pub fn is_held(&self) -> bool {
        let function = self.state.scope.function;
        scope::read(|inherited| inherited.runs_once || inherited.holds(function))
    }

    /// Tells the limiter that the attempt has got a good answer, whose body is yet to be read. Under a written
    /// [`concurrency`](crate::LimiterConfig::concurrency) this gives the attempt's permit, to keep until then. Otherwise
    /// the permit ends, since unread answers would hold them all.
    pub fn hold_permit(&mut self) -> Option<HeldPermit> {
        self.running.guarded[0].hold_permit()
    }

    #[doc(hidden)]
    pub fn timed_out(&self) -> Option<TimedOut> {
        self.running.guarded[0].timed_out.map(|after| TimedOut { after, last_failure: LastFailure::default() })
    }

    #[doc(hidden)]
    pub fn notes(&self) -> &'options Notes {
        &self.running.guarded[0].options.notes
    }

    /// Keeps even the first attempt from starting.
    #[doc(hidden)]
    pub fn shut_down_if(&mut self, signal: impl Signal) {
        if is_set_now(signal) {
            self.state.history(0).is_shut_down = true;
        }
    }

    /// Whether the attempt failed before any commit, so that `restore` acts.
    #[doc(hidden)]
    pub fn needs_undoing<E>(&self, judgement: Judgement<E>) -> bool {
        !matches!(judgement.finding, Finding::Success) && !self.state.scope.ledger().may_have_taken_effect()
    }

    /// Whether `on_doubt` is due: at the end of the call or, in a worker, after any attempt.
    #[doc(hidden)]
    pub fn is_in_doubt(&self) -> bool {
        let ledger = self.state.scope.ledger();
        match self.state.reason() {
            Some(reason) => reason == Reason::InDoubt || reason.is_giving_up() && ledger.has_key(),
            None => self.state.past().is_some_and(|history| history.goes_on_in_doubt),
        }
    }

    /// Takes what `on_doubt` gave.
    #[doc(hidden)]
    pub fn resolved<R: Outcome>(&mut self, result: R) -> R {
        if result.split().is_ok() {
            self.state.scope.change_ledger(Ledger::resolve_doubts);
        } else if self.state.is_open() {
            self.state.end_without_result(Reason::InDoubt, AnyRunning::options(&self.running));
        }
        self.fell_back(result)
    }

    /// For an endless stream whose source has ended cleanly, and is not opened again.
    #[doc(hidden)]
    pub fn refusal_to_reopen(&self) -> io::Error {
        let reason = self.state.reason().unwrap_or(Reason::Cancelled);
        io::Error::other(format!("the source of an endless stream has ended, and was not reopened; the reason is `{reason}`"))
    }

    #[doc(hidden)]
    pub fn has_ended(&self) -> bool {
        !self.state.is_open()
    }

    /// For a function that has a `policy`, which the macro cannot see, and does not write `worker`.
    #[doc(hidden)]
    #[inline]
    pub fn warn_if_long_lived(&self, has_shutdown: bool) {
        let is_long_lived = |policy: Policy| policy.healthy_spell().is_some() || policy.is_forever() && has_shutdown;
        if self.running.guarded[0].options.policy.is_some_and(is_long_lived) {
            self.state.site.ask_if_worker();
        }
    }
}

impl<'options, const GUARDED: usize> Call<'options, GUARDED> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn read_commits_by(&mut self, classes: Classes) {
        self.state.scope.classes = classes;
    }

    /// Asks whether an attempt may start. Ask before each one, and again after each wait.
    #[inline(always)]
    pub fn ready(&mut self) -> Ready {
        let Self { running, state } = self;
        state.step(Step::Ready, Step::Ready);
        if watched::by_any() {
            state.open_if_watched(running.guarded.first().and_then(|guarded| guarded.now));
        }
        if state.has_history() {
            if let Some(halt) = state.go_on(running) {
                return halt.into();
            }
        }
        if let Some(guarded) = running.guarded.first_mut() {
            let turn = if state.is_before_first_attempt() { Turn::First } else { Turn::Retry };
            if let Err(obstacle) = guarded.admit(state.site, turn) {
                return state.meet(obstacle, running).into();
            }
        }
        if state.has_history() || scope::may_be_held() {
            state.begin_attempt(running);
        }
        state.step(Step::Ready, Step::Run);
        Ready::Go
    }

    /// The wait that [`ready`](Self::ready) has asked for. Await it, or [`block`](Wait::block).
    #[inline]
    pub fn wait(&mut self) -> Wait<'_, 'options> {
        Wait::new(&mut self.state, &mut self.running)
    }

    /// Lets [chaos](crate::guide::testing#chaos) strike the admitted attempt, with the kinds of error that the caller can
    /// take from an [`Interruption`]. Without the feature `chaos` it does nothing.
    #[cfg_attr(not(feature = "chaos"), expect(unused_variables))]
    #[inline]
    pub fn allow_faults(&mut self, takes_io: bool, takes_http: bool) {
        #[cfg(feature = "chaos")]
        if crate::chaos::injections::may_strike() {
            let (function, attempt) = (self.state.site.function.name(), self.state.attempts());
            let target = crate::chaos::strike::Target { function, attempt, takes_io, takes_http };
            if let Some(strike) = crate::chaos::injections::draw(target) {
                self.state.injected = !strike.is_harmless();
                AnyRunning::add_faults(&mut self.running, strike);
            }
        }
    }

    /// Runs the admitted attempt.
    #[inline(always)]
    pub fn run<F: Future>(&mut self, body: F) -> impl Future<Output = Result<F::Output, Interruption>> {
        self.state.step(Step::Run, Step::Run);
        Run { body: Some(body), call: self }
    }

    /// Runs the admitted attempt on this thread. No timeout can cut it off.
    ///
    /// # Errors
    ///
    /// Chaos has taken its place.
    #[inline(always)]
    pub fn run_blocking<R>(&mut self, body: impl FnOnce() -> R) -> Result<R, Interruption> {
        self.state.step(Step::Run, Step::Run);
        let running: &mut Running<[_]> = &mut self.running;
        running.run_blocking(&mut self.state.scope, body)
    }

    /// Takes the attempt's result, a `Result` or an `Option`. `Break` ends the call with it.
    #[inline(always)]
    pub fn settle<R: Outcome>(&mut self, result: &R, judgement: Judgement<R::Error>) -> ControlFlow<()> {
        self.settle_by(result, judgement, None)
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn settle_with_backoff<R: Outcome>(
        &mut self,
        result: &R,
        judgement: Judgement<R::Error>,
        mut backoff: impl FnMut(u32) -> Duration,
    ) -> ControlFlow<()> {
        self.settle_by(result, judgement, Some(&mut backoff))
    }

    #[inline(always)]
    fn settle_by<R: Outcome>(
        &mut self,
        result: &R,
        judgement: Judgement<R::Error>,
        own_backoff: OwnBackoff<'_>,
    ) -> ControlFlow<()> {
        let Self { running, state } = self;
        state.step(Step::Run, Step::Nothing);
        if !matches!(judgement.finding, Finding::Success) {
            return cold(move || {
                state.failed(running, judgement.finding, judgement.report(result), own_backoff)?;
                state.step(Step::Nothing, Step::Ready);
                ControlFlow::Continue(())
            });
        }
        if let Some(guarded) = running.guarded.first_mut() {
            guarded.end(Lesson::SUCCESS);
        }
        if state.is_open() || state.scope.has_reports() {
            state.succeeded(running);
        }
        ControlFlow::Break(())
    }

    #[doc(hidden)]
    pub fn info(&self) -> RetryInfo {
        self.state.retry_info()
    }

    /// Whether `on_retry` is due though the call has ended.
    #[doc(hidden)]
    pub fn leaves_retry_to_caller(&self) -> bool {
        self.state.past().is_some_and(|history| history.leaves_retry_to_caller)
    }

    /// For a poll whose last value `until` has rejected.
    #[doc(hidden)]
    pub fn not_ready(&self) -> NotReady {
        NotReady { attempts: self.state.attempts(), last_failure: self.state.last_failure() }
    }

    /// Takes what `fallback` gave.
    #[doc(hidden)]
    pub fn fell_back<R: Outcome>(&mut self, result: R) -> R {
        if result.split().is_ok() && self.state.has_history() {
            self.state.history(0).ends_with_unfinished_poll = false;
        }
        result
    }

    /// For [`ending`](Self::ending).
    #[doc(hidden)]
    pub fn beginning(&self) -> Beginning {
        Beginning(self.state.now())
    }

    #[doc(hidden)]
    pub fn ending(&self, Beginning(began): Beginning) -> CallInfo {
        let reason = self.state.reason().unwrap_or(Reason::Permanent);
        let was_refused = matches!(reason, Reason::Rejected | Reason::Limited | Reason::Shutdown);
        let attempts = self.state.past().map_or((!was_refused).into(), |history| history.attempts);
        CallInfo { attempts, elapsed: self.state.now().since(began), reason }
    }

    /// Whether `fallback` is due.
    #[doc(hidden)]
    #[inline]
    pub fn gave_up(&self) -> bool {
        self.state.reason().is_some_and(|reason| reason.is_giving_up()) && self.state.may_fall_back()
    }

    #[doc(hidden)]
    pub fn was_shut_down(&self) -> bool {
        self.state.reason() == Some(Reason::Shutdown)
    }
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Beginning(Moment);

#[cold]
#[inline(never)]
fn cold<R>(work: impl FnOnce() -> R) -> R {
    work()
}

impl<const GUARDED: usize> fmt::Debug for Call<'_, GUARDED> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("name", &self.state.site.function.name()).finish_non_exhaustive()
    }
}
