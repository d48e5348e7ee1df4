//! The course of a race between an attempt and its hedge: all that does not depend on their body.

use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::hedger::{Hedger, has_effect};
use crate::engine::call::{Call, run};
use crate::engine::error::report::Report;
use crate::engine::events::{EventRef, HedgeOutcome};
use crate::engine::failure::Failure;
use crate::engine::guard::{Guard, Overview};
use crate::engine::scope::Holds;
use crate::engine::span::Span;
use crate::engine::time::alarm::Alarm;
use crate::engine::time::clock::{self, Moment};

/// A call, or what wraps one.
pub trait Hedgeable {
    type Guards: Guard;

    fn engine(&mut self) -> &mut Call<Self::Guards>;
}

impl<G: Guard> Hedgeable for Call<G> {
    type Guards = G;

    #[inline]
    fn engine(&mut self) -> &mut Self {
        self
    }
}

pub(super) struct Course<'call, C: Hedgeable> {
    /// Its own guards are those of the attempt that has just been admitted, or has just ended.
    pub(super) call: &'call mut C,
    hedger: Option<&'call Hedger>,
    pub(super) first: Option<Runner<C::Guards>>,
    pub(super) hedge: Option<Box<Runner<C::Guards>>>,
    /// The first attempt, once it has failed and its result is kept in reserve.
    reserve: Option<Box<Runner<C::Guards>>>,
    /// The attempt that is to be admitted next.
    due: Option<Which>,
    delay: Option<Duration>,
    /// From when to when the first attempt runs alone.
    head_start: Option<(Moment, Moment)>,
    alarm: Alarm,
    /// Set from when the hedge is due until its outcome is published.
    hedge_number: Option<u32>,
    hedge_goes_first: bool,
    /// The latest attempt to be admitted or to end.
    pub(super) current: Which,
    /// How long that has run.
    took: Duration,
    hedge_took: Option<Duration>,
    pub(super) hedges_hint: Option<Span>,
}

/// An attempt in the race.
pub(super) struct Runner<G> {
    pub(super) guards: G,
    /// A hedge leaves each function inside it one attempt. The calls inside the first attempt are
    /// making their retries, and these would double them.
    pub(super) holds: Option<Arc<Holds>>,
    is_injected: bool,
    /// It is only known in a call that may hedge.
    started: Option<Moment>,
    took: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Which {
    First,
    Hedge,
}

/// What becomes of the result that has just been judged.
pub(super) enum Settled {
    Stands,
    KeptInReserve,
    Dropped,
    ReserveStands,
}

impl<'call, C: Hedgeable> Course<'call, C> {
    pub(super) fn new(call: &'call mut C, hedger: Option<&'call Hedger>) -> Self {
        Self {
            call,
            hedger,
            first: None,
            hedge: None,
            reserve: None,
            due: Some(Which::First),
            delay: hedger.and_then(Hedger::delay),
            head_start: None,
            alarm: Alarm::default(),
            hedge_number: None,
            hedge_goes_first: false,
            current: Which::First,
            took: Duration::ZERO,
            hedge_took: None,
            hedges_hint: None,
        }
    }

    /// Says whether an attempt is due and may start.
    pub(super) fn admit(&mut self, is_shut_down: impl FnOnce() -> bool) -> bool {
        let Some(due) = self.due.take() else {
            return false;
        };
        self.current = due;
        due == Which::First || self.admit_hedge(is_shut_down())
    }

    fn admit_hedge(&mut self, is_shut_down: bool) -> bool {
        let Some((first, hedger)) = self.first.as_ref().zip(self.hedger) else {
            return false;
        };
        let call = self.call.engine();
        self.hedge_number = Some(call.state.attempts().saturating_add(1));
        match hedger.admit(&mut call.state, &first.guards, is_shut_down) {
            Ok(admitted) => {
                call.guards = admitted.guards;
                call.state.is_injected = admitted.is_injected;
                true
            }
            Err(reason) => {
                self.current = Which::First;
                self.publish(HedgeOutcome::Skipped, Some(reason));
                false
            }
        }
    }

    /// Takes the attempt that was admitted into the race.
    pub(super) fn start(&mut self) {
        let mut runner = self.take_from_call();
        let started = Overview::of(&runner.guards).times.started;
        runner.started = self.hedger.map(|_| started.unwrap_or_else(clock::now));
        if self.current == Which::First {
            let delayed = runner.started.zip(self.delay);
            self.head_start = delayed.map(|(started, delay)| (started, started.plus(delay)));
            self.first = Some(runner);
        } else {
            runner.holds = Some(Arc::new(Holds::for_all()));
            self.hedge = Some(Box::new(runner));
        }
    }

    pub(super) fn hedge_due(&self) -> Option<Moment> {
        self.head_start.map(|(_, due)| due)
    }

    /// They take turns, since the one that goes first can use up tokio's cooperative budget.
    pub(super) fn order_of_next_poll(&mut self) -> [Which; 2] {
        self.hedge_goes_first = self.hedge.is_some() && !self.hedge_goes_first;
        if self.hedge_goes_first {
            [Which::Hedge, Which::First]
        } else {
            [Which::First, Which::Hedge]
        }
    }

    /// If an attempt has had an effect, this drops its rival, and any result that is in reserve.
    pub(super) fn end_rivalry_after_effect(&mut self, rival: Which, drop_body: &mut dyn FnMut()) {
        let call = self.call.engine();
        if has_effect(&call.state, &Overview::of(&call.guards)) {
            self.drop_runner(rival, drop_body);
            self.reserve = None;
        }
    }

    fn take_from_call(&mut self) -> Runner<C::Guards> {
        let call = self.call.engine();
        let vacant = call.guards.another();
        Runner {
            guards: std::mem::replace(&mut call.guards, vacant),
            holds: None,
            is_injected: call.state.is_injected,
            started: None,
            took: self.took,
        }
    }

    fn give_to_call(&mut self, runner: Runner<C::Guards>) {
        let call = self.call.engine();
        call.guards = runner.guards;
        call.state.is_injected = runner.is_injected;
        self.took = runner.took;
    }

    fn take(&mut self, which: Which, is_sample: bool) -> Option<Runner<C::Guards>> {
        let mut runner = match which {
            Which::First => self.first.take()?,
            Which::Hedge => *self.hedge.take()?,
        };
        if let Some((hedger, started)) = self.hedger.zip(runner.started).filter(|_| is_sample) {
            runner.took = clock::now().since(started);
            hedger.add_sample(runner.took);
            if which == Which::Hedge {
                self.hedge_took = Some(runner.took);
            }
        }
        Some(runner)
    }

    /// The body is dropped while its permits are still held.
    pub(super) fn drop_runner(&mut self, which: Which, drop_body: &mut dyn FnMut()) {
        // Without a hedge, an attempt that still runs was cancelled, at a time that says nothing.
        let is_sample =
            which == Which::Hedge || self.hedge.is_some() || self.current == Which::Hedge;
        if let Some(runner) = self.take(which, is_sample) {
            run::cut_off(&mut self.call.engine().state, &runner.guards, drop_body);
        }
    }

    /// An attempt has its result, and goes back to the call to be judged.
    pub(super) fn end(&mut self, which: Which) {
        if let Some(runner) = self.take(which, true) {
            self.give_to_call(runner);
        }
        self.current = which;
        self.head_start = None;
        self.alarm.unset();
    }

    /// Is ready when the hedge is due.
    pub(super) fn poll_delay(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Some((started, due)) = self.head_start else {
            return Poll::Pending;
        };
        // The clock is asked first. An attempt that never lets its task rest would starve the
        // timer.
        if clock::now() < due {
            ready!(self.alarm.poll(started, due, cx));
        }
        self.head_start = None;
        self.alarm.unset();
        self.due = Some(Which::Hedge);
        Poll::Ready(())
    }

    pub(super) fn settle(
        &mut self,
        mut failure: Option<Failure>,
        error: Option<Report<'_>>,
    ) -> Settled {
        if let Some((hedger, failure)) = self.hedger.zip(failure.as_mut()) {
            failure.read(error.as_ref());
            hedger.learn_from(failure);
        }
        let is_alone = self.first.is_none() && self.hedge.is_none() && self.reserve.is_none();
        let Some(mut failure) = failure.filter(|_| !is_alone) else {
            if self.current == Which::Hedge && failure.is_none() {
                self.publish(HedgeOutcome::Won, None);
            }
            return self.stand(Settled::Stands);
        };
        self.tell_guards(&mut failure, error.as_ref());
        if self.current == Which::First {
            if !failure.is_retryable() {
                return Settled::Stands;
            }
            self.reserve = Some(Box::new(self.take_from_call()));
            return Settled::KeptInReserve;
        }
        self.call.engine().guards.restart();
        self.hedges_hint = failure.hint();
        let Some(reserve) = self.reserve.take() else {
            return Settled::Dropped;
        };
        self.give_to_call(*reserve);
        self.stand(Settled::ReserveStands)
    }

    /// The guards are told at once, since the other attempt may go on.
    fn tell_guards(&mut self, failure: &mut Failure, error: Option<&Report<'_>>) {
        let Call { guards, state } = self.call.engine();
        if failure.is_not_yet {
            return guards.succeeded();
        }
        failure.complete(error, &Overview::of(guards), &state.scope.inner_calls());
        if !failure.had_no_effect() {
            state.scope.note_unclear_failure();
        }
        state.make_history(1).was_told_to_stop |= failure.reading().is_final;
        guards.failed(failure);
    }

    /// `reset_after` goes by the attempt whose result stands, which may not have run for the whole
    /// of its round.
    fn stand(&mut self, settled: Settled) -> Settled {
        let history = self.call.engine().state.history_mut();
        if let Some(history) = history.filter(|_| self.delay.is_some()) {
            history.attempt_start = Some(clock::now().minus(self.took));
        }
        settled
    }

    /// Does nothing unless a hedge was due, and its outcome is still open.
    pub(super) fn publish(&mut self, outcome: HedgeOutcome, reason: Option<&'static str>) {
        if let Some((hedger, took)) = self.hedger.zip(self.hedge_took.take()) {
            hedger.charge(took, outcome == HedgeOutcome::Won);
        }
        if let Some(attempt) = self.hedge_number.take() {
            let (site, delay) = (
                self.call.engine().state.site,
                self.delay.unwrap_or_default(),
            );
            EventRef::Hedge {
                site,
                outcome,
                reason,
                attempt,
                delay,
            }
            .publish();
        }
    }
}
