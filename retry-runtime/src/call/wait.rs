//! The one wait of a call, for its backoff, a breaker or a limiter's queue. It goes in legs, each with one timer.

use std::fmt;
use std::future::Pending;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use super::Refusal;
use super::run::AnyRunning;
use super::state::State;
use crate::guard::limiter::Wait as Until;
use crate::policy::Limits;
use crate::time::clock::{self, Moment};
use crate::time::signal::{NoSignal, Signal};
use crate::time::timer::{self, Blocker, Timer};

/// A wait that is under way.
pub(super) struct Pause {
    purpose: Purpose,
    pub(super) length: Duration,
    ends: Moment,
    has_deadline: bool,
    /// The end of the latest leg that was waited out.
    reached: Moment,
    timer: Option<(Leg, Timer)>,
    /// The one that the function's own `sleep` is timing.
    own_leg: Option<Leg>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Backoff,
    /// For an open breaker, or for a limiter that has refused a worker.
    Guard,
    Queue,
}

#[derive(Clone, Copy)]
struct Leg {
    until: Until,
    /// `Duration::MAX` if only a waker can end it.
    length: Duration,
}

/// Whether the signal is set and, if it is a flag, its address.
type Sign = (bool, Option<usize>);

fn sign(mut signal: Pin<&mut impl Signal>, cx: &mut Context<'_>) -> Sign {
    (signal.as_mut().is_set(cx), signal.flag())
}

impl Pause {
    pub(super) fn new(purpose: Purpose, now: Moment, length: Duration, limits: &Limits) -> Self {
        let has_deadline = limits.time_left != Duration::MAX;
        Self {
            purpose,
            length,
            ends: now.plus(length),
            has_deadline,
            reached: Moment::LONG_AGO,
            timer: None,
            own_leg: None,
        }
    }

    /// It ends at the same time for its own call's deadline, and moves no clock for any other.
    #[cfg(all(feature = "chaos", feature = "testing"))]
    pub(super) fn shortened_to(self, length: Duration) -> Self {
        Self { length, ..self }
    }

    pub(super) fn in_queue() -> Self {
        Self::new(Purpose::Queue, Moment::LONG_AGO, Duration::ZERO, &Limits::default())
    }

    /// Time spent in `on_retry` and in listeners comes off the wait, which keeps its end inside the deadline.
    fn rest(&self, now: Moment) -> Until {
        Until {
            now: now.max(self.reached).max(self.ends.minus(self.length)),
            until: Some(self.ends),
            is_for_time: true,
            reads_flag: true,
        }
    }

    fn poll_timer(&mut self, leg: Leg, cx: &mut Context<'_>) -> Poll<Leg> {
        let key = |until: &Until| (until.until, until.is_for_time, until.reads_flag);
        let is_same = |set: &Until| key(set) == key(&leg.until);
        self.timer.take_if(|(set, _)| !is_same(&set.until));
        if leg.length == Duration::MAX {
            return Poll::Pending;
        }
        let start = if leg.until.is_for_time { timer::sleep } else { timer::patience };
        let (set, timer) = self.timer.get_or_insert_with(|| (leg, start(leg.length)));
        ready!(timer.as_mut().poll(cx));
        let set = *set;
        self.timer = None;
        Poll::Ready(set)
    }
}

impl Leg {
    /// A flag wakes nobody, so it has to be read at an `interval`.
    fn new(until: Until, interval: Duration) -> Self {
        let interval = if until.reads_flag { interval } else { Duration::MAX };
        Self { until, length: until.until.map_or(Duration::MAX, |end| end.since(until.now)).min(interval) }
    }
}

impl State {
    fn pause(&mut self) -> Option<&mut Pause> {
        self.history(0).pause.as_mut()
    }

    /// `None` once the wait is over.
    fn rest_of_wait(
        &mut self,
        running: &mut AnyRunning<'_>,
        (is_shut_down, flag): Sign,
        waker: &Waker,
    ) -> Option<Until> {
        let history = self.history(0);
        history.is_shut_down |= is_shut_down;
        let pause = history.pause.as_mut()?;
        if pause.purpose != Purpose::Queue {
            return (!is_shut_down).then(|| pause.rest(clock::now()));
        }
        let permit = running.guarded.first_mut()?.limiter_permit.as_mut()?;
        match if is_shut_down { Err(permit.interruption()) } else { permit.poll(waker, flag, pause.reached) } {
            Ok(Some(until)) => return Some(until),
            Ok(None) => {}
            Err(exceeded) => {
                history.refusal = Some(Refusal::Limited(exceeded));
                history.was_refused_in_queue = true;
            }
        }
        history.pause = None;
        None
    }

    fn end_leg(&mut self, leg: Leg) {
        let history = self.history(0);
        let Some(pause) = &mut history.pause else { return };
        pause.reached = leg.until.now.plus(leg.length);
        if pause.purpose != Purpose::Queue && pause.reached >= pause.ends {
            if pause.purpose == Purpose::Backoff {
                history.waited = history.waited.saturating_add(pause.length);
            }
            history.reached = Some(pause.ends);
            history.pause = None;
        }
    }

    pub(super) fn leave_wait_to_caller(&mut self) {
        if let Some(rest) = self.pause().map(|pause| pause.rest(Moment::LONG_AGO)) {
            self.end_leg(Leg::new(rest, Duration::MAX));
        }
    }

    /// `None` if the wait is not for the function's own `sleep`: in a queue, and in a sandbox.
    fn own_leg(&mut self, interval: Duration) -> Option<Leg> {
        let pause = self.pause().filter(|pause| pause.purpose != Purpose::Queue && !timer::is_skipped())?;
        // The user's timer may not move our clock, so that is only asked for a deadline, and only once.
        let asks_clock = pause.has_deadline && pause.reached == Moment::LONG_AGO;
        Some(Leg::new(pause.rest(if asks_clock { clock::now() } else { Moment::LONG_AGO }), interval))
    }

    fn block(&mut self, running: &mut AnyRunning<'_>, interval: Duration, is_set: &mut dyn FnMut(&Waker) -> Sign) {
        let blocker = Arc::new(Blocker::default());
        let waker = Waker::from(blocker.clone());
        while let Some(until) = self.rest_of_wait(running, is_set(&waker), &waker) {
            let is_skipped = until.is_for_time && timer::is_skipped();
            let leg = Leg::new(until, if is_skipped { Duration::MAX } else { interval });
            if if until.is_for_time { blocker.sleep(leg.length) } else { blocker.patience(leg.length) } {
                self.end_leg(leg);
            }
        }
    }

    fn poll_wait(
        &mut self,
        running: &mut AnyRunning<'_>,
        interval: Duration,
        is_set: &mut dyn FnMut(&mut Context<'_>) -> Sign,
        cx: &mut Context<'_>,
    ) -> Poll<()> {
        while let Some(until) = self.rest_of_wait(running, is_set(cx), cx.waker()) {
            let Some(pause) = self.pause() else { break };
            let leg = ready!(pause.poll_timer(Leg::new(until, interval), cx));
            self.end_leg(leg);
        }
        Poll::Ready(())
    }
}

pin_project_lite::pin_project! {
    /// The future of [`Call::wait`](super::Call::wait).
    #[must_use = "await this, or call `block`"]
    pub struct Wait<'call, 'options, S = NoSignal, F = Pending<()>> {
        state: &'call mut State,
        running: &'call mut AnyRunning<'options>,
        #[pin]
        signal: S,
        #[pin]
        own_sleep: Option<F>,
    }
}

impl<'call, 'options> Wait<'call, 'options> {
    #[inline]
    pub(super) fn new(state: &'call mut State, running: &'call mut AnyRunning<'options>) -> Self {
        Self { state, running, signal: NoSignal, own_sleep: None }
    }

    #[doc(hidden)]
    pub fn unless<S: Signal>(self, signal: S) -> Wait<'call, 'options, S> {
        Wait { state: self.state, running: self.running, signal, own_sleep: None }
    }

    #[doc(hidden)]
    #[cold]
    pub fn block_by(self, sleep: impl FnOnce(Duration)) {
        let Some(leg) = self.state.own_leg(Duration::MAX) else { return self.block() };
        sleep(leg.length);
        self.state.end_leg(leg);
    }
}

impl<'call, 'options, S: Signal> Wait<'call, 'options, S> {
    /// Waits on this thread.
    #[cold]
    #[inline(never)]
    pub fn block(self) {
        let mut signal = pin!(self.signal);
        self.state
            .block(self.running, S::INTERVAL, &mut |waker| sign(signal.as_mut(), &mut Context::from_waker(waker)));
    }

    /// Only one leg, after which the call is not yet ready.
    #[doc(hidden)]
    pub fn by<F: IntoFuture>(self, sleep: impl FnOnce(Duration) -> F) -> Wait<'call, 'options, S, F::IntoFuture> {
        let leg = self.state.own_leg(S::INTERVAL);
        if let Some(pause) = self.state.pause() {
            pause.own_leg = leg;
        }
        let own_sleep = leg.map(|leg| sleep(leg.length).into_future());
        Wait { state: self.state, running: self.running, signal: self.signal, own_sleep }
    }
}

impl<S: Signal, F: Future> Future for Wait<'_, '_, S, F> {
    type Output = ();

    #[cold]
    #[inline(never)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut this = self.project();
        this.state.is_suspended = false;
        let polled = match this.own_sleep.as_pin_mut() {
            None => this.state.poll_wait(this.running, S::INTERVAL, &mut |cx| sign(this.signal.as_mut(), cx), cx),
            Some(_) if this.signal.is_set(cx) => {
                this.state.poll_wait(this.running, S::INTERVAL, &mut |_| (true, None), cx)
            }
            Some(sleep) => sleep.poll(cx).map(|_| {
                if let Some(leg) = this.state.pause().and_then(|pause| pause.own_leg.take()) {
                    this.state.end_leg(leg);
                }
            }),
        };
        this.state.is_suspended = polled.is_pending();
        polled
    }
}

impl<S, F> fmt::Debug for Wait<'_, '_, S, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wait").finish_non_exhaustive()
    }
}
