//! An attempt and its hedge, polled in place.
//!
//! The body is pasted once, so generated code loops: it starts the attempt that is admitted, awaits the [`Race::next`] to
//! end, judges its result, and does what [`Race::settle`] says.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use pin_project_lite::pin_project;

use super::hedge::{Hedger, Judged};
use super::state::State;
use super::{AttemptNotes, Call, RunningAttempt};
use crate::classify::report::Report;
use crate::errors::TimedOut;
use crate::events::publish::{self, HedgeOutcome};
use crate::platform::clock::{self, Moment, sooner};
use crate::platform::timer::{self, Timer};

pin_project! {
    /// Bodies come before their attempts, so that each is dropped while its permits are still held.
    pub struct Race<'call, F> {
        #[pin]
        first_body: Option<F>,
        hedge_body: Option<Pin<Box<F>>>,
        course: Course<'call>,
    }
}

/// All that does not depend on the body's type.
struct Course<'call> {
    hedger: &'call Hedger,
    notes: Option<&'call AttemptNotes>,
    /// Whichever is admitted and has no body yet, or running.
    first: Option<Runner<'call>>,
    hedge: Option<Box<Runner<'call>>>,
    delay: Option<Duration>,
    hedge_due: Option<Moment>,
    /// One timer serves the delay and both timeouts.
    alarm: Option<(Moment, Timer)>,
    /// Set from the start of the hedge until its outcome is published.
    hedge_number: Option<u32>,
    hedge_goes_first: bool,
    /// The latest to end, and how long it ran.
    ended: Which,
    took: Duration,
    /// The first attempt's retryable failure, whether chaos touched it, and how long it ran.
    held: Option<(Judged, bool, Duration)>,
    hedges_hint: Option<Duration>,
}

struct Runner<'call> {
    attempt: RunningAttempt<'call>,
    started: Moment,
    cutoff: Option<Moment>,
    injected: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Which {
    First,
    Hedge,
}

/// What becomes of the result that has just been judged.
pub enum Settled {
    Stands(Judged),
    /// It is the first attempt's, and stands unless the hedge succeeds.
    Held,
    Dropped,
    HeldOneStands(Judged),
}

type Ended<'call, R> = (Result<R, TimedOut>, RunningAttempt<'call>);

impl<'call, F: Future> Race<'call, F> {
    pub fn new(hedger: &'call Hedger, first: RunningAttempt<'call>, notes: Option<&'call AttemptNotes>) -> Self {
        let (first, delay) = (Runner::new(first), hedger.delay());
        let course = Course {
            hedger,
            notes,
            delay,
            hedge_due: delay.map(|delay| first.started.plus(delay)),
            first: Some(first),
            hedge: None,
            alarm: None,
            hedge_number: None,
            hedge_goes_first: false,
            ended: Which::First,
            took: Duration::ZERO,
            held: None,
            hedges_hint: None,
        };
        Self { first_body: None, hedge_body: None, course }
    }

    pub fn needs_body(&self) -> bool {
        let Self { first_body, hedge_body, course } = self;
        course.first.is_some() && first_body.is_none() || course.hedge.is_some() && hedge_body.is_none()
    }

    pub fn start(self: Pin<&mut Self>, call: &mut Call, body: F) {
        let (mut this, injected) = (self.project(), call.state.flags().injected);
        if let Some(hedge) = this.course.hedge.as_mut() {
            (hedge.injected, *this.hedge_body) = (injected, Some(Box::pin(body)));
        } else if let Some(first) = this.course.first.as_mut() {
            first.injected = injected;
            this.first_body.set(Some(body));
        }
    }

    pub fn admit_hedge(self: Pin<&mut Self>, call: &mut Call, is_shut_down: bool) {
        self.project().course.admit_hedge(&mut call.state, is_shut_down);
    }

    /// Gives `None` when the hedge is due.
    pub fn next<'a>(self: Pin<&'a mut Self>, call: &'a mut Call) -> Next<'a, 'call, F> {
        Next { race: self, state: &mut call.state }
    }

    pub fn settle(
        self: Pin<&mut Self>,
        call: &mut Call,
        attempt: &mut RunningAttempt<'_>,
        (judged, error): (Judged, Option<Report<'_>>),
    ) -> Settled {
        self.project().course.settle(&mut call.state, attempt, judged, error)
    }

    fn poll_next(
        self: Pin<&mut Self>,
        state: &mut State,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Ended<'call, F::Output>>> {
        let mut this = self.project();
        loop {
            // In turn, since the one that goes first can use up tokio's cooperative budget.
            this.course.hedge_goes_first = this.course.hedge.is_some() && !this.course.hedge_goes_first;
            let order =
                if this.course.hedge_goes_first { [Which::Hedge, Which::First] } else { [Which::First, Which::Hedge] };
            for (which, other) in [(order[0], order[1]), (order[1], order[0])] {
                let (runner, body) = match which {
                    Which::First => (this.course.first.as_mut(), this.first_body.as_mut().as_pin_mut()),
                    Which::Hedge => (this.course.hedge.as_deref_mut(), this.hedge_body.as_mut().map(Pin::as_mut)),
                };
                let Some(runner) = runner else { continue };
                let (result, is_committing) = (runner.poll(body, cx), runner.attempt.is_committing());
                let mut drop_body = |which| match which {
                    Which::First => this.first_body.set(None),
                    Which::Hedge => *this.hedge_body = None,
                };
                if is_committing {
                    drop_body(other);
                    this.course.drop_loser(other);
                }
                if let Poll::Ready(result) = result {
                    return Poll::Ready(this.course.end(which, state, || drop_body(which), result));
                }
            }
            match std::task::ready!(this.course.poll_alarm(cx)) {
                Due::Hedge => return Poll::Ready(None),
                Due::Cutoff => {}
            }
        }
    }
}

enum Due {
    Hedge,
    Cutoff,
}

impl<'call> Runner<'call> {
    fn new(mut attempt: RunningAttempt<'call>) -> Self {
        let (started, cutoff) = attempt.start_timing();
        Self { attempt, started, cutoff, injected: false }
    }

    fn poll<F: Future>(
        &mut self,
        body: Option<Pin<&mut F>>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<F::Output, TimedOut>> {
        if let Some(timed_out) = self.attempt.timed_out() {
            return Poll::Ready(Err(timed_out));
        }
        self.attempt.framed(|| body.map_or(Poll::Pending, |body| body.poll(cx))).map(Ok)
    }
}

impl<'call> Course<'call> {
    fn take(&mut self, which: Which) -> Option<Runner<'call>> {
        let runner = if which == Which::First { self.first.take() } else { self.hedge.take().map(|runner| *runner) }?;
        self.took = clock::now().since(runner.started);
        self.hedger.add_sample(self.took);
        Some(runner)
    }

    /// An attempt that commits has to be the only one.
    fn drop_loser(&mut self, which: Which) {
        self.take(which);
        self.held = None;
    }

    fn end<R>(
        &mut self,
        which: Which,
        state: &mut State,
        drop_body: impl FnOnce(),
        result: Result<R, TimedOut>,
    ) -> Option<Ended<'call, R>> {
        let Runner { mut attempt, injected, .. } = self.take(which)?;
        attempt.drop_in_frame(drop_body);
        (self.ended, self.hedge_due, state.flags().injected) = (which, None, injected);
        Some((result, attempt))
    }

    fn poll_alarm(&mut self, cx: &mut Context<'_>) -> Poll<Due> {
        let cutoff = sooner(self.first.as_ref().and_then(|r| r.cutoff), self.hedge.as_ref().and_then(|r| r.cutoff));
        let Some(due) = sooner(cutoff, self.hedge_due) else { return Poll::Pending };
        // The clock is asked first: an attempt that never lets its task rest would starve the timer.
        let now = clock::now();
        if now < due {
            self.alarm.take_if(|(set_for, _)| *set_for != due);
            let (_, timer) = self.alarm.get_or_insert_with(|| (due, timer::alarm(due.since(now))));
            std::task::ready!(timer.as_mut().poll(cx));
        }
        self.alarm = None;
        let mut runners = self.first.iter_mut().chain(self.hedge.as_deref_mut());
        let Some(runner) = runners.find(|runner| runner.cutoff == Some(due)) else { return Poll::Ready(Due::Hedge) };
        runner.attempt.cut_off(due.since(runner.started));
        Poll::Ready(Due::Cutoff)
    }

    fn admit_hedge(&mut self, state: &mut State, is_shut_down: bool) {
        let Some(Runner { attempt: first, .. }) = &self.first else { return };
        let is_committing = first.is_committing() || self.notes.is_some_and(AttemptNotes::is_committing);
        (self.hedge_due, self.hedge_number) = (None, Some(state.retry_info().attempt.saturating_add(1)));
        state.flags().was_last = self.notes.is_some_and(AttemptNotes::is_last);
        match self.hedger.admit(state, first.options, is_committing, is_shut_down) {
            Ok(attempt) => self.hedge = Some(Box::new(Runner::new(attempt))),
            Err(reason) => self.publish(HedgeOutcome::Skipped, Some(reason)),
        }
    }

    fn settle(
        &mut self,
        state: &mut State,
        attempt: &mut RunningAttempt<'_>,
        judged: Judged,
        error: Option<Report<'_>>,
    ) -> Settled {
        let is_alone = self.first.is_none() && self.hedge.is_none() && self.held.is_none();
        if judged.is_accepted() || is_alone || state.flags().was_committing {
            if self.ended == Which::Hedge && judged.is_accepted() {
                self.publish(HedgeOutcome::Won, None);
            }
            state.note_attempt_took(self.took);
            return Settled::Stands(self.with_hedges_hint(judged));
        }
        match (self.ended, judged.teach(self.hedger.site, attempt, error)) {
            (Which::First, None) => Settled::Stands(judged),
            (Which::First, Some(_)) => {
                self.held = Some((judged, state.flags().injected, self.took));
                Settled::Held
            }
            (Which::Hedge, hint) => {
                self.hedges_hint = hint.flatten();
                let Some((first, injected, took)) = self.held.take() else { return Settled::Dropped };
                state.flags().injected = injected;
                state.note_attempt_took(took);
                Settled::HeldOneStands(self.with_hedges_hint(first))
            }
        }
    }

    fn with_hedges_hint(&self, judged: Judged) -> Judged {
        judged.filter().map_or(judged, |filter| Judged::Failed(filter.with_other_hint(self.hedges_hint)))
    }

    fn publish(&mut self, outcome: HedgeOutcome, reason: Option<&'static str>) {
        if let Some(attempt) = self.hedge_number.take() {
            publish::hedge(&self.hedger.site.function, outcome, reason, attempt, self.delay.unwrap_or_default());
        }
    }
}

impl Drop for Course<'_> {
    fn drop(&mut self) {
        // Without a hedge, an attempt that is still running was cancelled, at a time that says nothing.
        if self.hedge.is_some() || self.ended == Which::Hedge {
            self.take(Which::First);
            self.take(Which::Hedge);
        }
        self.publish(HedgeOutcome::Lost, None);
    }
}

pub struct Next<'a, 'call, F> {
    race: Pin<&'a mut Race<'call, F>>,
    state: &'a mut State,
}

impl<'call, F: Future> Future for Next<'_, 'call, F> {
    type Output = Option<Ended<'call, F::Output>>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { race, state } = &mut *self;
        state.track_suspension(|state| race.as_mut().poll_next(state, cx))
    }
}
