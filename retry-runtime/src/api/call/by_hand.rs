//! The engine's call, with room for every guard, and with a check on the order of its steps.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::time::Duration;

use super::names::Names;
use super::options::{OfCall, Options};
use crate::engine::attempt::Attempt;
use crate::engine::attempt_state::AttemptState;
use crate::engine::breaker::{BreakerGuard, DeferredOutcome};
use crate::engine::budget::BudgetGuard;
use crate::engine::call::outcome::Outcome;
use crate::engine::call::{self as engine, Judgement, Ready, Wait};
use crate::engine::computed::Computed;
use crate::engine::guard::{Guard, Interruption, Overview, Priority, TimeLimits};
use crate::engine::scope;
use crate::extensions::hedging::{HedgeAfter, Hedgeable, Hedger};
use crate::extensions::limiter::{HeldPermit, KeyedLimiter, LimiterGuard};

#[cfg(feature = "chaos")]
type Chaos = crate::extensions::testing::chaos::guard::ChaosGuard<'static>;
#[cfg(not(feature = "chaos"))]
type Chaos = ();

/// The guards that tell the others something come first, and chaos comes last.
type Guards<'a> = (Informing<'a>, (Admitting<'a>, Chaos));
type Informing<'a> = (
    (&'a Computed, &'a OnceLock<AttemptState>),
    (Option<Priority>, TimeLimits),
);
type Admitting<'a> = (
    Option<BreakerGuard<'a>>,
    (Option<Box<LimiterGuard<'a>>>, Option<BudgetGuard<'a>>),
);

/// One call, with its count and its waits. The [module](super) shows the loop that drives it.
pub struct Call<'options> {
    engine: engine::Call<Guards<'options>>,
    pub(super) of_call: &'options OfCall,
    /// It is only kept in a debug build.
    due: Step,
}

/// What a call's driver has to do next.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Ready,
    /// And then settle.
    Run,
    Nothing,
}

impl<'options> Call<'options> {
    /// Starts a call, and its deadline. The name is that in logs, metrics, overrides and chaos.
    ///
    /// The options can serve one call after another. Each has its own idempotency key, and its own
    /// place in a limiter's queue.
    pub fn named(name: &'static str, options: &'options mut Options) -> Self {
        Self::of(&Names::new(name), options)
    }

    /// As [`named`](Self::named), without looking anything up. A guard among the `names` takes the
    /// place of that in the `options`.
    #[inline(always)]
    pub fn of(names: &Names, options: &'options mut Options) -> Self {
        let site = names.site;
        let limiter = names
            .limiter
            .map(|named| named.get())
            .or_else(|| options.limiter.clone());
        let (key, cost) = (options.limiter_key, options.cost.unwrap_or(1));
        options.of_call.attempt = OnceLock::new();
        options.of_call.breaker = names.breaker.map(|named| named.get());
        options.of_call.budget = names.budget.map(|named| named.get());
        options.of_call.limiter =
            limiter.map(|limiter| Box::new(KeyedLimiter::new(limiter, key, cost, site)));
        options.of_call.hedger = Hedger::start(options.hedge.map(HedgeAfter::Delay), site);

        let Options {
            computed, of_call, ..
        } = &*options;
        let policy = computed.policy.as_ref().unwrap_or_else(|| site.policy());
        let breaker = of_call.breaker.as_deref().or(options.breaker.as_deref());
        let budget = of_call.budget.as_deref().or(options.budget.as_deref());
        let limiter = of_call
            .limiter
            .as_ref()
            .map(|limiter| Box::new(LimiterGuard::new(limiter, policy)));
        // The driver may take its time before the first attempt, so that reads the clock again.
        let time_limits = TimeLimits::new(policy, options.timeout).another();
        let informing = (
            (computed, &of_call.attempt),
            (options.priority.map(Priority), time_limits),
        );
        let breaker = breaker.map(|breaker| BreakerGuard::new(breaker, options.key));
        let admitting = (breaker, (limiter, budget.map(BudgetGuard::new)));

        let mut call = Self {
            engine: engine::Call::new(site, (informing, (admitting, Chaos::default()))),
            of_call,
            due: Step::Ready,
        };
        call.engine.set_idempotent(options.is_idempotent);
        if let Some(function) = options.function {
            call.engine.state.scope.function = function;
        }
        call
    }

    /// Catches a loop that skips a step, whose attempts would then pass no guard.
    #[inline]
    #[track_caller]
    fn step(&mut self, taken: Step, next: Step) {
        if cfg!(debug_assertions) {
            let due = std::mem::replace(&mut self.due, next);
            assert!(
                due == taken,
                "the steps of a `Call` are out of order: `{due:?}` is due; see the module `call`"
            );
        }
    }

    /// Asks whether an attempt may start. Ask before each one, and again after each wait.
    #[inline]
    pub fn ready(&mut self) -> Ready {
        self.step(Step::Ready, Step::Ready);
        let ready = self.engine().ready();
        match ready {
            Ready::Go => self.step(Step::Ready, Step::Run),
            Ready::Wait => {}
            Ready::Refused(_) => self.step(Step::Ready, Step::Nothing),
        }
        ready
    }

    /// The wait that [`ready`](Self::ready) has asked for. Await it, or [`block`](Wait::block).
    #[inline]
    pub fn wait(&mut self) -> Wait<'_, 'options> {
        self.engine().wait()
    }

    /// The attempt that [`ready`](Self::ready) has admitted, for its body.
    #[inline]
    #[must_use]
    pub fn attempt(&self) -> Attempt<'options> {
        let meter = self.of_call.limiter.as_deref().map(KeyedLimiter::meter);
        let state = &self.engine.state;
        let make =
            || AttemptState::with_reports(state.is_idempotent, state.scope.reports_to_share());
        self.engine
            .attempt(self.of_call.attempt.get_or_init(make), meter)
    }

    /// The time until the deadline of this call or of one around it, to tell a server. It is `None`
    /// once that has passed, since a first attempt is still made then.
    #[must_use]
    pub fn time_to_deadline(&self) -> Option<Duration> {
        let deadline = Overview::of(&self.engine.guards).times.soonest_deadline()?;
        Some(deadline.end.since(self.engine.state.now())).filter(|left| !left.is_zero())
    }

    /// Whether the calls around this one [leave it one
    /// attempt](crate::guide::retrying_safely#retries-add-up).
    #[must_use]
    pub fn is_held(&self) -> bool {
        let function = self.engine.state.scope.function;
        scope::read(|inherited| inherited.runs_once || inherited.holds(function))
    }

    /// Lets [chaos](crate::guide::testing#chaos) strike the admitted attempt, with the kinds of
    /// error that the caller can take from an [`Interruption`]. Without the feature `chaos` it
    /// does nothing.
    #[cfg_attr(not(feature = "chaos"), expect(unused_variables))]
    #[inline]
    pub fn allow_faults(&mut self, takes_io: bool, takes_http: bool) {
        #[cfg(feature = "chaos")]
        {
            let engine::Call {
                guards: (_, (_, chaos)),
                state,
            } = &mut self.engine;
            let exposure = crate::extensions::testing::chaos::symptom::Exposure {
                takes_io,
                takes_http,
                ..Default::default()
            };
            state.is_injected = chaos.draw(state.site, state.attempts(), exposure);
        }
    }

    /// Runs the admitted attempt.
    #[inline]
    pub fn run<F: Future>(
        &mut self,
        body: F,
    ) -> impl Future<Output = Result<F::Output, Interruption>> {
        self.step(Step::Run, Step::Run);
        self.engine().run(body)
    }

    /// Runs the admitted attempt on this thread. No timeout can cut it off.
    ///
    /// # Errors
    ///
    /// Chaos has taken its place.
    #[inline]
    pub fn run_blocking<R>(&mut self, body: impl FnOnce() -> R) -> Result<R, Interruption> {
        self.step(Step::Run, Step::Run);
        self.engine().run_blocking(body)
    }

    /// Tells the limiter that the attempt has got a good answer, whose body is yet to be read.
    /// Under a [`concurrency`](crate::LimiterConfig::concurrency) that is explicitly set, this
    /// gives the attempt's permit, to keep until then. Otherwise the permit ends, since unread
    /// answers would hold them all.
    #[inline]
    pub fn hold_permit(&mut self) -> Option<HeldPermit> {
        let (_, ((_, (limiter, _)), _)) = &mut self.engine.guards;
        limiter.as_mut()?.hold_permit()
    }

    /// Keeps the breaker from counting this attempt when it is settled, for a response that shows
    /// only later whether it has failed. It gives `None` without a breaker, and for a probe.
    #[inline]
    pub fn defer_outcome(&mut self) -> Option<DeferredOutcome> {
        let (_, ((breaker, _), _)) = &mut self.engine.guards;
        breaker.as_mut()?.defer()
    }

    /// Takes the attempt's result, a `Result` or an `Option`. `Break` ends the call with it.
    #[inline]
    pub fn settle<R: Outcome>(
        &mut self,
        result: &R,
        mut judgement: Judgement<R::Error>,
    ) -> ControlFlow<()> {
        self.step(Step::Run, Step::Nothing);
        self.engine().settle(result, &mut judgement)?;
        self.step(Step::Nothing, Step::Ready);
        ControlFlow::Continue(())
    }
}

#[doc(hidden)]
impl<'options> Hedgeable for Call<'options> {
    type Guards = Guards<'options>;

    /// Every step goes through this, and so finds what an `Attempt` has noted before it.
    #[inline]
    fn engine(&mut self) -> &mut engine::Call<Guards<'options>> {
        if let Some(attempt) = self.of_call.attempt.get() {
            if !self.engine.state.scope.has_reports() {
                self.engine.share_ledger_with(attempt);
            }
        }
        &mut self.engine
    }
}

/// A commit that has begun since the latest step has to reach the caller too.
impl Drop for Call<'_> {
    #[inline]
    fn drop(&mut self) {
        self.engine();
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("name", &self.engine.state.site.name())
            .finish_non_exhaustive()
    }
}
