//! The one wait of a call, for its backoff, a breaker or a place in a queue.

use std::fmt;
use std::future::Pending;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use super::pause::{Leg, Pause, WaitsFor};
use super::state::{CallState, History};
use crate::engine::guard::{Guard, WakeUp};
use crate::engine::span::Span;
use crate::engine::time::clock::{self, Moment};
use crate::engine::time::signal::{NoSignal, Signal};
use crate::engine::time::timer::{self, Blocker};

/// What the signal of `shutdown` shows.
#[derive(Clone, Copy)]
struct Shutdown {
    is_set: bool,
    /// The signal's address, if it is a flag.
    flag: Option<usize>,
}

impl Shutdown {
    const SET: Self = Self {
        is_set: true,
        flag: None,
    };

    fn read(mut signal: Pin<&mut impl Signal>, cx: &mut Context<'_>) -> Self {
        Self {
            is_set: signal.as_mut().is_set(cx),
            flag: signal.flag(),
        }
    }
}

impl History {
    /// The wait has passed in full.
    fn end_pause(&mut self) {
        let Some(pause) = &self.pause else { return };
        if pause.waits_for == WaitsFor::Backoff {
            self.waited = self.waited.plus(pause.length);
        }
        self.reached = Some(pause.ends);
        self.pause = None;
    }
}

impl CallState {
    fn pause(&mut self) -> Option<&mut Pause> {
        self.history_mut()?.pause.as_mut()
    }

    /// `None` once the wait is over.
    fn rest_of_wait(
        &mut self,
        guards: &mut dyn Guard,
        shutdown: Shutdown,
        waker: &Waker,
    ) -> Option<WakeUp> {
        let history = self.history_mut()?;
        history.is_shut_down |= shutdown.is_set;
        let pause = history.pause.as_mut()?;
        if pause.waits_for != WaitsFor::Queue {
            return (!shutdown.is_set).then(|| pause.rest(clock::now()));
        }
        let refusal = if shutdown.is_set {
            guards.refusal_at_shutdown()
        } else {
            match guards.poll_queue(waker, shutdown.flag, pause.reached) {
                Ok(Some(wake_up)) => return Some(wake_up),
                left_queue => left_queue.err(),
            }
        };
        history.was_refused_in_queue = refusal.is_some();
        history.refusal = refusal;
        history.pause = None;
        None
    }

    fn end_leg(&mut self, leg: Leg) {
        let Some(history) = self.history_mut() else {
            return;
        };
        let Some(pause) = &mut history.pause else {
            return;
        };
        pause.reached = leg.wake_up.now.plus(leg.length);
        if pause.waits_for != WaitsFor::Queue && pause.reached >= pause.ends {
            history.end_pause();
        }
    }

    /// Counts the wait as over.
    pub(crate) fn skip_wait(&mut self) {
        if let Some(history) = self.history_mut() {
            history.end_pause();
        }
    }

    /// `None` if the wait is not for the function's own `sleep`: in a queue, and in a simulation.
    fn own_leg(&mut self, interval: Duration) -> Option<Leg> {
        let pause = self.pause()?;
        if pause.waits_for == WaitsFor::Queue || timer::is_skipped() {
            return None;
        }
        // The user's timer may not move our clock, so that is only asked for a deadline, and once.
        let asks_clock = pause.has_deadline && pause.reached == Moment::LONG_AGO;
        let now = if asks_clock {
            clock::now()
        } else {
            Moment::LONG_AGO
        };
        Some(Leg::new(pause.rest(now), interval))
    }

    fn block(
        &mut self,
        guards: &mut dyn Guard,
        interval: Duration,
        shutdown: &mut dyn FnMut(&Waker) -> Shutdown,
    ) {
        let is_empty =
            |pause: &mut Pause| pause.waits_for != WaitsFor::Queue && pause.length == Span::ZERO;
        if self.pause().is_some_and(is_empty) {
            let is_shut_down = shutdown(Waker::noop()).is_set;
            if is_shut_down {
                self.make_history(0).is_shut_down = true;
            }
            return self.skip_wait();
        }
        self.block_in_legs(guards, interval, shutdown);
    }

    #[inline(never)]
    fn block_in_legs(
        &mut self,
        guards: &mut dyn Guard,
        interval: Duration,
        shutdown: &mut dyn FnMut(&Waker) -> Shutdown,
    ) {
        let blocker = Arc::new(Blocker::default());
        let waker = Waker::from(blocker.clone());
        while let Some(wake_up) = self.rest_of_wait(guards, shutdown(&waker), &waker) {
            let is_skipped = wake_up.is_for_time && timer::is_skipped();
            let leg = Leg::new(wake_up, if is_skipped { Duration::MAX } else { interval });
            if timer::block(&blocker, leg.purpose(), leg.length) {
                self.end_leg(leg);
            }
        }
    }

    fn poll_wait(
        &mut self,
        guards: &mut dyn Guard,
        interval: Duration,
        shutdown: &mut dyn FnMut(&mut Context<'_>) -> Shutdown,
        cx: &mut Context<'_>,
    ) -> Poll<()> {
        while let Some(wake_up) = self.rest_of_wait(guards, shutdown(cx), cx.waker()) {
            let Some(pause) = self.pause() else { break };
            let leg = ready!(pause.poll_timer(Leg::new(wake_up, interval), cx));
            self.end_leg(leg);
        }
        Poll::Ready(())
    }
}

pin_project_lite::pin_project! {
    /// The future of [`Call::wait`](crate::call::Call::wait).
    #[must_use = "await this, or call `block`"]
    pub struct Wait<'call, 'options, S = NoSignal, F = Pending<()>> {
        state: &'call mut CallState,
        guards: &'call mut (dyn Guard + 'options),
        #[pin]
        signal: S,
        #[pin]
        own_sleep: Option<F>,
    }
}

impl<'call, 'options> Wait<'call, 'options> {
    #[inline]
    pub(super) fn new(
        state: &'call mut CallState,
        guards: &'call mut (dyn Guard + 'options),
    ) -> Self {
        Self {
            state,
            guards,
            signal: NoSignal,
            own_sleep: None,
        }
    }

    #[doc(hidden)]
    pub fn unless<S: Signal>(self, signal: S) -> Wait<'call, 'options, S> {
        Wait {
            state: self.state,
            guards: self.guards,
            signal,
            own_sleep: None,
        }
    }

    #[doc(hidden)]
    #[cold]
    pub fn block_by(self, sleep: impl FnOnce(Duration)) {
        let Some(leg) = self.state.own_leg(Duration::MAX) else {
            return self.block();
        };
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
        let mut shutdown =
            |waker: &Waker| Shutdown::read(signal.as_mut(), &mut Context::from_waker(waker));
        self.state.block(self.guards, S::INTERVAL, &mut shutdown);
    }

    /// Only one leg, after which the call is not yet ready.
    #[doc(hidden)]
    pub fn by<F: IntoFuture>(
        self,
        sleep: impl FnOnce(Duration) -> F,
    ) -> Wait<'call, 'options, S, F::IntoFuture> {
        let leg = self.state.own_leg(S::INTERVAL);
        if let Some(pause) = self.state.pause() {
            pause.own_leg = leg;
        }
        let own_sleep = leg.map(|leg| sleep(leg.length).into_future());
        Wait {
            state: self.state,
            guards: self.guards,
            signal: self.signal,
            own_sleep,
        }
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
            None => this.state.poll_wait(
                *this.guards,
                S::INTERVAL,
                &mut |cx| Shutdown::read(this.signal.as_mut(), cx),
                cx,
            ),
            Some(_) if this.signal.is_set(cx) => {
                this.state
                    .poll_wait(*this.guards, S::INTERVAL, &mut |_| Shutdown::SET, cx)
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
