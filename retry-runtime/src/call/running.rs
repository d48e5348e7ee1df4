//! One attempt, from its admission to its outcome. This is the only place where the guards meet.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::{Nested, Options};
use crate::engine::{Limits, Verdict};
use crate::errors::{CircuitOpen, TimedOut};
use crate::events::guards::{BreakerState, WatchedBreaker};
use crate::guards::Outcome;
use crate::guards::breaker::Permit;
use crate::guards::budget::Account;
use crate::platform::clock::{self, Moment, sooner};
use crate::platform::nesting::{self, Frame};
use crate::platform::timer::{self, Timer};

/// It only borrows from its call, so two can run at once. Dropping it abandons its permits.
pub struct RunningAttempt<'call> {
    pub(super) options: &'call Options,
    breaker_permit: Permit<'call>,
    timed_out: Option<TimedOut>,
    inner_gave_up: bool,
}

impl<'call> RunningAttempt<'call> {
    #[inline(always)]
    pub fn new(options: &'call Options) -> Self {
        Self { options, breaker_permit: Permit::default(), timed_out: None, inner_gave_up: false }
    }

    /// Takes a permit from each guard, outermost first. A call counts in its budget once it is admitted.
    #[inline(always)]
    pub(super) fn admit(&mut self, is_first: bool) -> Result<(), CircuitOpen> {
        if let Some(breaker) = &self.options.breaker {
            breaker.admit(&mut self.breaker_permit)?;
        }
        if let Some(budget) = self.options.budget.as_ref().filter(|_| is_first) {
            budget.deposit();
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn end(&mut self, outcome: Outcome) {
        self.breaker_permit.end(outcome);
    }

    /// What an error tells the guards.
    pub(super) fn outcome(&self, verdict: Verdict) -> Outcome {
        if verdict.retries() || self.timed_out.is_some() { Outcome::Failed } else { Outcome::Answered }
    }

    /// Adds what this attempt and its guards have to say against a retry.
    pub(super) fn limit(&self, limits: &mut Limits, now: Moment) {
        let Options { deadline, nested, breaker, .. } = self.options;
        limits.time_left = deadline.map_or(limits.time_left, |deadline| deadline.since(now).min(limits.time_left));
        limits.is_nested |= *nested == Some(Nested::Inner) && self.inner_gave_up;
        limits.breaker_is_open = breaker.as_ref().is_some_and(|breaker| breaker.state() == BreakerState::Open);
    }

    /// Asked last, so that only a retry that happens is paid for.
    pub(super) fn pay_for_retry(&self) -> bool {
        self.options.budget.as_ref().is_none_or(Account::withdraw)
    }

    /// Runs the attempt, or one poll of it, where the calls inside can learn about it.
    #[inline]
    pub fn framed<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let Options { deadline, nested, .. } = *self.options;
        // A run-time policy may turn out to have no deadline, and then there is no frame to pay for.
        if deadline.is_none() && nested.is_none() {
            return work();
        }
        nesting::within(Frame { deadline, run_once: nested == Some(Nested::Outer) }, &mut self.inner_gave_up, work)
    }

    #[inline]
    pub fn framed_async<F: Future>(&mut self, body: F) -> Framed<'_, 'call, F> {
        Framed { body, attempt: self }
    }

    pub fn timed<F: Future>(&mut self, body: F) -> Timed<'_, 'call, F> {
        let started = clock::now();
        let own_cutoff = started.plus(self.options.timeout.unwrap_or_default());
        let deadline = sooner(self.options.deadline, nesting::enclosing().deadline);
        let cutoff = deadline.map_or(own_cutoff, |deadline| deadline.min(own_cutoff));
        Timed { framed: self.framed_async(body), started, cutoff, alarm: None }
    }

    pub fn timed_out(&self) -> Option<TimedOut> {
        self.timed_out
    }
}

pin_project! {
    pub struct Framed<'a, 'call, F> {
        #[pin]
        body: F,
        attempt: &'a mut RunningAttempt<'call>,
    }
}

impl<F: Future> Future for Framed<'_, '_, F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.attempt.framed(|| this.body.poll(cx))
    }
}

pin_project! {
    pub struct Timed<'a, 'call, F> {
        #[pin]
        framed: Framed<'a, 'call, F>,
        started: Moment,
        cutoff: Moment,
        alarm: Option<Timer>,
    }
}

impl<F: Future> Future for Timed<'_, '_, F> {
    type Output = Result<F::Output, TimedOut>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        if let Poll::Ready(result) = this.framed.as_mut().poll(cx) {
            return Poll::Ready(Ok(result));
        }
        // The clock is asked first: an attempt that never lets its task rest would starve the timer.
        let time_left = this.cutoff.since(clock::now());
        if !time_left.is_zero() {
            ready!(this.alarm.get_or_insert_with(|| timer::alarm(time_left)).as_mut().poll(cx));
        }
        let timed_out = TimedOut { after: this.cutoff.since(*this.started) };
        this.framed.project().attempt.timed_out = Some(timed_out);
        Poll::Ready(Err(timed_out))
    }
}
