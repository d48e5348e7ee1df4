//! One attempt, from its admission to its outcome. This is the only place where the guards meet.

use std::num::NonZeroU64;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use pin_project_lite::pin_project;

use super::outcome::Lesson;
use super::queue::Refusal;
use super::{Nested, Options, Pass, Site};
use crate::engine::{Limits, Reason};
use crate::errors::{CircuitOpen, TimedOut};
use crate::events::guards::{BreakerState, WatchedBreaker};
use crate::guards::breaker::Permit;
use crate::guards::budget::Account;
use crate::guards::limiter::{self, Bounds};
use crate::platform::clock::{self, Deadline, Moment, sooner};
use crate::platform::nesting::{self, Frame, Kept, Scope};
use crate::platform::timer::{self, Timer};
use crate::registry::overrides;

/// It only borrows from its call, so two can run at once. Dropping it abandons its permits.
pub struct RunningAttempt<'call> {
    pub(super) options: &'call Options,
    breaker_permit: Permit<'call>,
    pub(super) limiter_permit: Option<limiter::Permit<'call>>,
    /// Only known if a `timeout` or a deadline may cut it off.
    started: Option<Moment>,
    /// From an override, in nanoseconds.
    other_timeout: Option<NonZeroU64>,
    timed_out: Option<TimedOut>,
    kept: Kept,
}

impl<'call> RunningAttempt<'call> {
    #[inline(always)]
    pub fn new(options: &'call Options) -> Self {
        Self {
            options,
            breaker_permit: Permit::default(),
            limiter_permit: None,
            started: None,
            other_timeout: None,
            timed_out: None,
            kept: Kept::default(),
        }
    }

    /// For a function that has a `timeout`, before anything else.
    #[inline]
    pub fn read_override(&mut self, site: &'static Site) {
        let timeout = self.options.timeout.and_then(|_| overrides::timeout_of(&site.function));
        self.other_timeout = timeout.and_then(|timeout| NonZeroU64::new(timeout.as_nanos() as u64));
    }

    #[inline]
    fn timeout(&self) -> Option<Duration> {
        self.other_timeout.map(|nanos| Duration::from_nanos(nanos.get())).or(self.options.timeout)
    }

    /// Takes a permit from each guard, in a function that has no limiter.
    #[inline(always)]
    pub(super) fn admit(&mut self, is_first: bool) -> Result<(), CircuitOpen> {
        self.enter_breaker()?;
        self.start(self.options.breaker.is_some(), is_first);
        Ok(())
    }

    /// The same in one that may have, until it gives `true` or a refusal. After `false`, the limiter's permit is waiting.
    ///
    /// The breaker is asked before queueing and again after, so what it refuses holds no permit and pays no rate.
    pub(super) fn admit_or_queue(&mut self, site: &Site, is_first: bool) -> Result<bool, Refusal> {
        if let Err(open) = self.enter_breaker() {
            self.end(Lesson::UNUSED);
            return Err(Refusal::Open(open));
        }
        if let Some(permit) = self.new_limiter_permit(site) {
            let asked = permit.ask();
            if asked.is_err() || permit.is_waiting() {
                self.breaker_permit = Permit::default();
                return asked.map(|()| false).map_err(|cause| Refusal::Limited { cause, was_shut_down: false });
            }
        }
        self.start(true, is_first);
        Ok(true)
    }

    /// Takes over from a first attempt that has run on a pass.
    pub fn resume(&mut self, pass: Pass) {
        if let Some(breaker) = &self.options.breaker {
            self.breaker_permit = breaker.permit_for(pass.stamp);
        }
        self.options.budget.as_ref().inspect(|budget| budget.keep_receipt(pass.receipt));
    }

    /// For a hedge, which is neither a probe nor a waiter. The budget is asked last, so that it only pays for one that starts.
    pub(super) fn admit_if_free(&mut self, site: &Site) -> Result<(), Reason> {
        let is_closed = self.options.breaker.as_ref().is_none_or(|breaker| breaker.state() == BreakerState::Closed);
        let reason = if !is_closed || self.enter_breaker().is_err() {
            Reason::BreakerOpen
        } else if !self.new_limiter_permit(site).is_none_or(limiter::Permit::ask_if_free) {
            Reason::Limited
        } else if !self.pay_for_retry() {
            Reason::Budget
        } else {
            return Ok(());
        };
        self.end(Lesson::UNUSED);
        Err(reason)
    }

    #[inline]
    fn new_limiter_permit(&mut self, site: &Site) -> Option<&mut limiter::Permit<'call>> {
        let limiter = self.options.limiter.as_ref().filter(|_| self.limiter_permit.is_none())?;
        let function = std::ptr::from_ref(site).addr();
        let bounds = Bounds { deadline: self.deadline(), timeout: self.timeout(), function };
        Some(self.limiter_permit.insert(limiter.permit(bounds)))
    }

    #[inline(always)]
    fn enter_breaker(&mut self) -> Result<(), CircuitOpen> {
        self.options.breaker.as_ref().map_or(Ok(()), |breaker| breaker.admit(&mut self.breaker_permit))
    }

    /// A call counts in its budget once it is admitted.
    #[inline(always)]
    fn start(&mut self, has_permit: bool, is_first: bool) {
        if has_permit && (self.options.deadline.is_some() || nesting::may_be_enclosed()) {
            self.note_start();
        }
        if let Some(budget) = self.options.budget.as_ref().filter(|_| is_first) {
            budget.deposit();
        }
    }

    #[cold]
    fn note_start(&mut self) {
        self.started = self.deadline().map(|_| clock::now());
    }

    /// Its own call's, or that of one around it.
    pub(super) fn deadline(&self) -> Option<Deadline> {
        sooner(self.options.deadline, nesting::enclosing().deadline)
    }

    #[inline(always)]
    pub(super) fn end(&mut self, lesson: Lesson) {
        // The breaker first, so that the waiter who gets the permit finds it open.
        self.breaker_permit.end(lesson.breaker);
        if let Some(permit) = &mut self.limiter_permit {
            permit.end(lesson.limiter, lesson.pause);
        }
    }

    pub(super) fn saw_refusal(&self) -> bool {
        self.kept.inner.were_refused
    }

    /// Whether our `timeout` found it waiting for a limiter, and not for the service.
    pub(super) fn timed_out_in_a_queue(&self) -> bool {
        self.timed_out.is_some() && self.kept.inner.were_queued && !self.kept.inner.were_running
    }

    pub(super) fn has_crowded_out(&self, refusal: &CircuitOpen) -> bool {
        self.breaker_permit.has_crowded_out(refusal)
    }

    /// Whether a deadline passed before it had run a tenth of what an attempt may normally take. That covers our
    /// `timeout`, that of a call inside, and a socket's that was set from `time_left`.
    pub(super) fn had_too_little_time(&self) -> bool {
        self.started.zip(self.deadline()).is_some_and(|(started, deadline)| {
            let (now, normal) = (clock::now(), deadline.length().min(self.timeout().unwrap_or(Duration::MAX)));
            now >= deadline.end && now.since(started) < normal / 10
        })
    }

    /// Adds what this attempt and its guards have to say against a retry.
    pub(super) fn limit(&self, limits: &mut Limits, now: Moment) {
        let Options { deadline, nested, breaker, limiter, .. } = self.options;
        limits.is_paced = limiter.is_some();
        limits.time_left = deadline.map_or(limits.time_left, |deadline| deadline.end.since(now).min(limits.time_left));
        limits.is_in_doubt |= nested.is_some() && self.kept.inner.are_in_doubt;
        limits.is_nested |= *nested == Some(Nested::Inner) && self.kept.inner.gave_up;
        limits.breaker_is_open = breaker.as_ref().is_some_and(|breaker| breaker.state() == BreakerState::Open);
    }

    /// Asked last, so that only a retry that happens is paid for.
    pub(super) fn pay_for_retry(&self) -> bool {
        self.options.budget.as_ref().is_none_or(Account::withdraw)
    }

    /// Runs the attempt, or one poll of it, where the calls inside can learn about it.
    #[inline(always)]
    pub fn framed<R>(&mut self, work: impl FnOnce() -> R) -> R {
        // Most attempts through a breaker have nothing to tell, and nor has a run-time policy without a deadline.
        let has_frame = self.options.deadline.is_some() || self.options.always_frames || self.breaker_permit.is_probe();
        let _lending = self.limiter_permit.as_ref().map(limiter::Permit::lend);
        let _scope = has_frame.then(|| self.enter_frame());
        work()
    }

    fn enter_frame(&mut self) -> Scope<'_> {
        let frame = Frame {
            deadline: self.options.deadline,
            run_once: self.options.nested == Some(Nested::Outer),
            ..Frame::default()
        };
        Scope::enter(frame, self.breaker_permit.probing(), &mut self.kept)
    }

    #[inline]
    pub fn framed_async<F: Future>(&mut self, body: F) -> Framed<'_, 'call, F> {
        Framed { body, attempt: self }
    }

    #[inline]
    pub fn timed<F: Future>(&mut self, body: F) -> Timed<'_, 'call, F> {
        let (started, cutoff) =
            if self.options.timeout.is_some() { self.start_timing() } else { (Moment::LONG_AGO, None) };
        Timed { body: Some(body), attempt: self, started, cutoff, alarm: None }
    }

    /// Its start, and when its `timeout` cuts it off.
    #[inline]
    pub(super) fn start_timing(&mut self) -> (Moment, Option<Moment>) {
        let started = *self.started.get_or_insert_with(clock::now);
        let own_cutoff = self.timeout().map(|timeout| started.plus(timeout));
        (started, own_cutoff.map(|own| self.deadline().map_or(own, |deadline| deadline.end.min(own))))
    }

    pub(super) fn cut_off(&mut self, after: Duration) -> TimedOut {
        *self.timed_out.insert(TimedOut { after })
    }

    /// There a call inside can say that it was dropped in the middle of a commit, or in a queue.
    pub(super) fn drop_in_frame(&mut self, drop_body: impl FnOnce()) {
        let _scope = self.enter_frame();
        drop_body();
    }

    /// Whether it, or a call inside it, has called `committing`.
    pub(super) fn is_committing(&self) -> bool {
        self.kept.inner.have_committed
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
        body: Option<F>,
        attempt: &'a mut RunningAttempt<'call>,
        started: Moment,
        cutoff: Option<Moment>,
        alarm: Option<Timer>,
    }
}

impl<F: Future> Future for Timed<'_, '_, F> {
    type Output = Result<F::Output, TimedOut>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        if let Some(Poll::Ready(result)) = this.attempt.framed(|| Some(this.body.as_mut().as_pin_mut()?.poll(cx))) {
            return Poll::Ready(Ok(result));
        }
        let Some(cutoff) = *this.cutoff else { return Poll::Pending };
        // The clock is asked first: an attempt that never lets its task rest would starve the timer.
        let time_left = cutoff.since(clock::now());
        if !time_left.is_zero() {
            ready!(this.alarm.get_or_insert_with(|| timer::alarm(time_left)).as_mut().poll(cx));
        }
        let timed_out = this.attempt.cut_off(cutoff.since(*this.started));
        this.attempt.drop_in_frame(|| this.body.set(None));
        Poll::Ready(Err(timed_out))
    }
}
