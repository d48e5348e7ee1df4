//! An attempt and its hedge, polled in place.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::guarded::Guarded;
use super::judgement::Finding;
use super::lesson::{Evidence, Lesson};
use super::outcome::Outcome;
use super::run::{AnyRunning, Running};
use super::{Call, Interruption, Judgement};
use crate::error::report::Report;
use crate::observe::{HedgeOutcome, News};
use crate::policy::Verdict;
use crate::time::clock::{self, Moment};
use crate::time::timer::{self, Timer};

pin_project_lite::pin_project! {
    /// Takes the place of [`Call::run`], and starts a second attempt beside one that is slow.
    ///
    /// ```
    /// # use {retry_runtime::call::{Call, Judgement, Options, Race, Ready}, std::{io, pin::pin, time::Duration}};
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
    /// let mut options = Options::new();
    /// options.hedge(Some(Duration::from_secs(1)));
    /// let mut call = Call::named("api::get", &mut options);
    /// assert!(matches!(call.ready(), Ready::Go));
    /// let (result, judgement) = {
    ///     let mut race = pin!(Race::new(&mut call));
    ///     loop {
    ///         if let Some(call) = race.as_mut().admit(|| false) {
    ///             let number = call.attempt().number();
    ///             race.as_mut().start(async move {
    ///                 tokio::time::sleep(Duration::from_secs(if number == 1 { 60 } else { 1 })).await;
    ///                 io::Result::Ok(number)
    ///             });
    ///         }
    ///         let Some(ran) = race.as_mut().next().await else { continue };
    ///         let result = ran.unwrap_or_else(|cut| Err(io::Error::other(cut.into_error())));
    ///         let judgement = if result.is_ok() { Judgement::SUCCESS } else { Judgement::error() };
    ///         if let Some(stands) = race.as_mut().settle(result, judgement) {
    ///             break stands;
    ///         }
    ///     }
    /// };
    /// assert!(call.settle(&result, judgement).is_break());
    /// assert_eq!(result.unwrap(), 2);
    /// # }
    /// ```
    pub struct Race<'call, 'options, F, E, Held = E> {
        #[pin]
        first_body: Option<F>,
        hedge_body: Option<Pin<Box<Option<F>>>>,
        // The first attempt's retryable failure, which stands unless the hedge succeeds.
        held: Option<(Held, Judgement<E>)>,
        course: Course<'call, 'options>,
    }

    impl<F, E, Held> PinnedDrop for Race<'_, '_, F, E, Held> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            this.course.drop_runner(Which::First, &mut || this.first_body.set(None));
            this.course.drop_runner(Which::Hedge, &mut || *this.hedge_body = None);
            this.course.publish(HedgeOutcome::Lost, None);
        }
    }
}

/// All that does not depend on the body's type.
struct Course<'call, 'options> {
    /// Its own attempt is the one that has just been admitted, or has just ended.
    call: &'call mut Call<'options>,
    first: Option<Runner<'options>>,
    hedge: Option<Box<Runner<'options>>>,
    /// The attempt that goes with the held result.
    held: Option<Box<Runner<'options>>>,
    due: Option<Which>,
    delay: Option<Duration>,
    hedge_due: Option<Moment>,
    alarm: Option<Timer>,
    /// Set from when the hedge is due until its outcome is published.
    hedge_number: Option<u32>,
    hedge_goes_first: bool,
    /// The latest to be admitted or to end, and how long it ran.
    current: Which,
    took: Duration,
    hedge_took: Option<Duration>,
    hedges_hint: Option<Duration>,
}

struct Runner<'options> {
    running: Running<[Guarded<'options>; 1]>,
    injected: bool,
    took: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Which {
    First,
    Hedge,
}

/// What becomes of the result that has just been judged.
enum Settled {
    Stands,
    Held,
    Dropped,
    HeldOneStands,
}

impl<'call, 'options, F: Future, E, Held> Race<'call, 'options, F, E, Held> {
    /// For an attempt that [`Call::ready`] has admitted.
    pub fn new(call: &'call mut Call<'options>) -> Self {
        let guarded = &call.running.guarded[0];
        let delay = guarded.options.hedger.as_ref().and_then(|hedger| hedger.delay());
        let course = Course {
            hedge_due: guarded.started.zip(delay).map(|(started, delay)| started.plus(delay)),
            call,
            first: None,
            hedge: None,
            held: None,
            due: Some(Which::First),
            delay,
            alarm: None,
            hedge_number: None,
            hedge_goes_first: false,
            current: Which::First,
            took: Duration::ZERO,
            hedge_took: None,
            hedges_hint: None,
        };
        Self { first_body: None, hedge_body: None, held: None, course }
    }

    /// Gives the call if an attempt is due and may start, which has to follow at once.
    pub fn admit(self: Pin<&mut Self>, is_shut_down: impl FnOnce() -> bool) -> Option<&mut Call<'options>> {
        let course = self.project().course;
        course.current = course.due.take()?;
        (course.current == Which::First || course.admit_hedge(is_shut_down())).then_some(course.call)
    }

    /// Takes the body of the attempt that was admitted.
    pub fn start(self: Pin<&mut Self>, body: F) {
        let mut this = self.project();
        let runner = this.course.take_from_call();
        if this.course.current == Which::First {
            this.course.first = Some(runner);
            this.first_body.set(Some(body));
        } else {
            this.course.hedge = Some(Box::new(runner));
            *this.hedge_body = Some(Box::pin(Some(body)));
        }
    }

    /// Gives the result of the next attempt to end, or `None` when the hedge is due.
    pub fn next(mut self: Pin<&mut Self>) -> impl Future<Output = Option<Result<F::Output, Interruption>>> {
        poll_fn(move |cx| {
            self.as_mut().project().course.call.state.is_suspended = false;
            let polled = self.as_mut().poll_next(cx);
            self.as_mut().project().course.call.state.is_suspended = polled.is_pending();
            polled
        })
    }

    #[doc(hidden)]
    pub fn call(&self) -> &Call<'options> {
        self.course.call
    }

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<F::Output, Interruption>>> {
        let mut this = self.project();
        let course = this.course;
        // In turn, since the one that goes first can use up tokio's cooperative budget.
        course.hedge_goes_first = course.hedge.is_some() && !course.hedge_goes_first;
        let (one, other) =
            if course.hedge_goes_first { (Which::Hedge, Which::First) } else { (Which::First, Which::Hedge) };
        for (which, rival) in [(one, other), (other, one)] {
            let (runner, body) = match which {
                Which::First => (course.first.as_mut(), Some(this.first_body.as_mut())),
                Which::Hedge => (course.hedge.as_deref_mut(), this.hedge_body.as_mut().map(Pin::as_mut)),
            };
            let Some((runner, body)) = runner.zip(body) else { continue };
            runner.running.guarded[0].next_poll = course.hedge_due;
            let running: &mut AnyRunning<'_> = &mut runner.running;
            let polled = running.poll(&mut course.call.state.scope, body, cx);
            // An attempt that has an effect has to be the only one.
            if course.call.state.scope.ledger().objection().is_some() || course.call.notes().progress().is_some() {
                course.drop_runner(rival, &mut || match rival {
                    Which::First => this.first_body.set(None),
                    Which::Hedge => *this.hedge_body = None,
                });
                course.held = None;
            }
            if let Poll::Ready(mut result) = polled {
                if let Err(interruption) = &mut result {
                    course.call.state.name_last_failure(interruption);
                }
                course.end(which);
                return Poll::Ready(Some(result));
            }
        }
        course.poll_delay(cx).map(|()| None)
    }

    fn settle_holding<R: Outcome<Error = E>>(
        self: Pin<&mut Self>,
        result: R,
        judgement: Judgement<E>,
        hold: fn(R) -> Option<Held>,
        restore: fn(Held) -> R,
    ) -> Option<(R, Judgement<E>)> {
        let this = self.project();
        let (result, judgement) = match this.course.settle(judgement.finding, judgement.report(&result)) {
            Settled::Stands => (result, judgement),
            Settled::Held => {
                *this.held = hold(result).map(|held| (held, judgement));
                return None;
            }
            Settled::Dropped => return None,
            Settled::HeldOneStands => this.held.take().map_or((result, judgement), |(held, its)| (restore(held), its)),
        };
        Some((result, judgement.filtered(|filter| filter.with_other_hint(this.course.hedges_hint))))
    }
}

impl<F: Future, E> Race<'_, '_, F, E> {
    /// Takes the result of the attempt that has just ended. Gives the one that stands, for [`Call::settle`], once that
    /// is known.
    // Only an error is held, so that the value need not be `Send`.
    pub fn settle<R: Outcome<Error = E>>(
        self: Pin<&mut Self>,
        result: R,
        judgement: Judgement<E>,
    ) -> Option<(R, Judgement<E>)> {
        self.settle_holding(result, judgement, |result| result.take_error().err(), R::from_error)
    }
}

impl<F: Future, R: Outcome> Race<'_, '_, F, R::Error, R> {
    /// For a function that may reject a value.
    #[doc(hidden)]
    pub fn settle_value(
        self: Pin<&mut Self>,
        result: R,
        judgement: Judgement<R::Error>,
    ) -> Option<(R, Judgement<R::Error>)> {
        self.settle_holding(result, judgement, Some, |held| held)
    }
}

impl<'options> Course<'_, 'options> {
    fn take_from_call(&mut self) -> Runner<'options> {
        let vacant = Running::new([Guarded::new(self.call.running.guarded[0].options)]);
        let running = std::mem::replace(&mut self.call.running, vacant);
        Runner { running, injected: self.call.state.injected, took: self.took }
    }

    fn give_to_call(&mut self, runner: Runner<'options>) {
        self.call.running = runner.running;
        self.call.state.injected = runner.injected;
        self.took = runner.took;
    }

    fn take(&mut self, which: Which, is_sample: bool) -> Option<Runner<'options>> {
        let mut runner =
            if which == Which::First { self.first.take() } else { self.hedge.take().map(|runner| *runner) }?;
        let Guarded { options, started, .. } = runner.running.guarded[0];
        if let Some((hedger, started)) = options.hedger.as_ref().zip(started).filter(|_| is_sample) {
            runner.took = clock::now().since(started);
            hedger.add_sample(runner.took);
            self.hedge_took = (which == Which::Hedge).then_some(runner.took).or(self.hedge_took);
        }
        Some(runner)
    }

    /// The body is dropped while its permits are still held.
    fn drop_runner(&mut self, which: Which, drop_body: &mut dyn FnMut()) {
        // Without a hedge, an attempt that is still running was cancelled, at a time that says nothing.
        let is_sample = which == Which::Hedge || self.hedge.is_some() || self.current == Which::Hedge;
        if let Some(mut runner) = self.take(which, is_sample) {
            let running: &mut AnyRunning<'_> = &mut runner.running;
            running.drop_body(&mut self.call.state.scope, drop_body);
        }
    }

    fn end(&mut self, which: Which) {
        if let Some(runner) = self.take(which, true) {
            self.give_to_call(runner);
        }
        self.current = which;
        self.hedge_due = None;
        self.alarm = None;
    }

    fn poll_delay(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Some(due) = self.hedge_due else { return Poll::Pending };
        // The clock is asked first: an attempt that never lets its task rest would starve the timer.
        if clock::now() < due {
            ready!(self.alarm.get_or_insert_with(|| timer::alarm(due)).as_mut().poll(cx));
        }
        self.hedge_due = None;
        self.alarm = None;
        self.due = Some(Which::Hedge);
        Poll::Ready(())
    }

    fn admit_hedge(&mut self, is_shut_down: bool) -> bool {
        let Some(first) = &self.first else { return false };
        self.hedge_number = Some(self.call.state.attempts().saturating_add(1));
        match self.call.state.admit_hedge(&first.running, is_shut_down) {
            Ok(running) => self.give_to_call(Runner { running, injected: false, took: Duration::ZERO }),
            Err(reason) => {
                self.current = Which::First;
                self.publish(HedgeOutcome::Skipped, Some(reason));
            }
        }
        self.hedge_number.is_some()
    }

    fn settle(&mut self, finding: Finding, error: Option<Report<'_>>) -> Settled {
        let is_success = matches!(finding, Finding::Success);
        let is_alone = self.first.is_none() && self.hedge.is_none() && self.held.is_none();
        if is_success || is_alone {
            if self.current == Which::Hedge && is_success {
                self.publish(HedgeOutcome::Won, None);
            }
            return self.stand(Settled::Stands);
        }
        let verdict = self.teach(finding, error);
        let runner = match self.current {
            Which::First if !verdict.retries() => return Settled::Stands,
            _ => self.take_from_call(),
        };
        if self.current == Which::First {
            self.held = Some(Box::new(runner));
            return Settled::Held;
        }
        self.hedges_hint = verdict.hint();
        let Some(held) = self.held.take() else { return Settled::Dropped };
        self.give_to_call(*held);
        self.stand(Settled::HeldOneStands)
    }

    /// Tells the guards at once, since the other attempt may go on.
    fn teach(&mut self, finding: Finding, error: Option<Report<'_>>) -> Verdict {
        let running: &mut AnyRunning<'_> = &mut self.call.running;
        let (verdict, lesson) = match finding {
            Finding::Failed(filter) => {
                let evidence = Evidence::new(filter, error.as_ref(), running.is_cut_off());
                if !evidence.left_no_trace {
                    self.call.state.scope.note_unclear_failure();
                }
                if evidence.failure.is_final {
                    self.call.running.guarded[0].options.notes.make_last();
                }
                (evidence.verdict, evidence.lesson(&self.call.running, &self.call.state.scope.inner_calls()))
            }
            _ => (Verdict::Retry, Lesson::SUCCESS),
        };
        self.call.running.guarded[0].end(lesson);
        verdict
    }

    /// `reset_after` goes by the attempt whose result stands, which may not have run for the whole of its round.
    fn stand(&mut self, settled: Settled) -> Settled {
        if self.call.state.has_history() && self.delay.is_some() {
            self.call.state.history(1).attempt_start = Some(clock::now().minus(self.took));
        }
        settled
    }

    fn publish(&mut self, outcome: HedgeOutcome, reason: Option<&'static str>) {
        if let Some((hedger, took)) = self.call.running.guarded[0].options.hedger.as_ref().zip(self.hedge_took.take()) {
            hedger.charge(took, outcome == HedgeOutcome::Won);
        }
        if let Some(attempt) = self.hedge_number.take() {
            let function = &self.call.state.site.function;
            News::Hedge { function, outcome, reason, attempt, delay: self.delay.unwrap_or_default() }.publish();
        }
    }
}

impl<F, E, Held> fmt::Debug for Race<'_, '_, F, E, Held> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Race").field("call", &self.course.call).finish_non_exhaustive()
    }
}
