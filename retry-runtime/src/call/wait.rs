//! The wait between two attempts, blocking or async, and how `shutdown` cuts it short.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::state::{Retries, State};
use super::{Call, Options, Site};
use crate::engine::{Limits, Reason};
use crate::platform::clock::{self, Moment};
use crate::platform::nesting::{self, InnerCalls};
use crate::platform::signal::{self, Signal};
use crate::platform::timer;

impl Call {
    #[cold]
    pub fn wait_blocking(&mut self) {
        if let State::Retrying(_, retries) = &mut *self.state {
            timer::block(retries.rest_of_wait());
            retries.finish_wait();
        }
    }

    #[inline(always)]
    pub fn wait(&mut self) -> Wait<'_> {
        Wait(&mut self.state)
    }

    /// This and the next two say whether the signal was set, which has ended the call.
    #[cold]
    pub fn wait_blocking_unless(&mut self, options: Option<&Options>, signal: impl Signal) -> bool {
        let State::Retrying(_, retries) = &mut *self.state else { return false };
        let is_set = signal::block_unless(retries.rest_of_wait(), signal);
        if is_set {
            self.state.shut_down(options)
        } else {
            retries.finish_wait()
        }
        is_set
    }

    #[inline]
    pub fn wait_unless<'a, S: Signal>(&'a mut self, options: Option<&'a Options>, signal: S) -> WaitUnless<'a, S> {
        WaitUnless { signal, options, state: &mut self.state }
    }

    #[inline]
    pub fn starts_after(&mut self, site: &'static Site, options: Option<&Options>, signal: impl Signal) -> bool {
        let is_set = signal::is_set_now(signal);
        if is_set {
            self.state.start(site);
            self.state.shut_down(options);
        }
        is_set
    }
}

pub struct Wait<'a>(&'a mut State);

impl Future for Wait<'_> {
    type Output = ();

    #[cold]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.track_suspension(|state| state.poll_wait(cx, Duration::MAX).map(drop))
    }
}

pin_project_lite::pin_project! {
    pub struct WaitUnless<'a, S> {
        #[pin]
        signal: S,
        options: Option<&'a Options>,
        state: &'a mut State,
    }
}

impl<S: Signal> Future for WaitUnless<'_, S> {
    type Output = bool;

    #[cold]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<bool> {
        let mut this = self.project();
        this.state.track_suspension(|state| {
            while !this.signal.as_mut().is_set(cx) {
                if ready!(state.poll_wait(cx, S::INTERVAL)) {
                    return Poll::Ready(false);
                }
            }
            state.shut_down(*this.options);
            Poll::Ready(true)
        })
    }
}

impl State {
    /// Waits for `interval` at most, and says whether the wait is over.
    pub(super) fn poll_wait(&mut self, cx: &mut Context<'_>, interval: Duration) -> Poll<bool> {
        let Self::Retrying(_, retries) = self else { return Poll::Ready(true) };
        let started = retries.timer.take().unwrap_or_else(|| {
            let rest = retries.rest_of_wait();
            (timer::sleep(rest.min(interval)), rest <= interval)
        });
        let (timer, is_last) = retries.timer.insert(started);
        ready!(timer.as_mut().poll(cx));
        let is_over = *is_last;
        retries.timer = None;
        if is_over {
            retries.finish_wait();
        }
        Poll::Ready(is_over)
    }

    #[cold]
    pub(super) fn poll_wait_if_due(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let is_due = self.retries().is_some_and(|retries| retries.is_wait_due);
        if is_due { self.poll_wait(cx, Duration::MAX).map(drop) } else { Poll::Ready(()) }
    }

    #[cold]
    pub(super) fn shut_down(&mut self, options: Option<&Options>) {
        self.end(Reason::Shutdown, options);
        nesting::tell_enclosing(InnerCalls { gave_up: true, ..InnerCalls::default() });
    }
}

impl Retries {
    pub(super) fn set_wait(&mut self, now: Moment, wait: Duration, limits: &Limits) {
        (self.wait, self.wait_ends, self.is_wait_due) = (wait, now.plus(wait), true);
        (self.has_deadline, self.rest_of_own_wait) = (limits.time_left != Duration::MAX, None);
    }

    /// Time spent in `on_retry` and in listeners comes off the wait, which keeps its end inside the deadline.
    pub(super) fn rest_of_wait(&self) -> Duration {
        self.wait_ends.since(clock::now()).min(self.wait)
    }

    pub(super) fn finish_wait(&mut self) {
        (self.attempt_start, self.is_wait_due) = (Some(clock::now().max(self.wait_ends)), false);
        if !std::mem::take(&mut self.is_wait_for_guard) {
            self.attempt = self.attempt.saturating_add(1);
            self.waited = self.waited.saturating_add(self.wait);
        }
    }
}
