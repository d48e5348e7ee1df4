//! The way in for a function that names a limiter, and its wait in the queue, blocking or async.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::state::State;
use super::{Call, RunningAttempt, Site};
use crate::engine::Reason;
use crate::errors::{CircuitOpen, LimitExceeded};
use crate::guards::limiter::Wait;
use crate::platform::clock::Moment;
use crate::platform::signal::{self, Signal};
use crate::platform::timer::{self, Timer};

pub enum Admission {
    Granted,
    Queued,
    /// It has ended the call, unless that [`is_waiting`](Call::is_waiting).
    Refused(Refusal),
}

pub enum Refusal {
    Open(CircuitOpen),
    Limited { cause: LimitExceeded, was_shut_down: bool },
}

impl Call {
    pub fn admit_or_queue(&mut self, site: &'static Site, attempt: &mut RunningAttempt<'_>) -> Admission {
        self.state.admit_or_queue(site, attempt)
    }

    #[cold]
    pub fn queue_blocking<S: Signal>(
        &mut self,
        site: &'static Site,
        attempt: &mut RunningAttempt<'_>,
        signal: S,
    ) -> Admission {
        let (waker, mut signal, mut reached) = (signal::thread_waker(), pin!(signal), Moment::LONG_AGO);
        let mut is_set = || signal.as_mut().is_set(&mut Context::from_waker(&waker));
        loop {
            match self.state.poll_queue(site, attempt, is_set(), &waker, reached) {
                Ok(admission) => return admission,
                Err(wait) => {
                    let (length, end) = leg(wait, S::INTERVAL);
                    if timer::park(length, wait.is_for_time) {
                        reached = end;
                    }
                }
            }
        }
    }

    #[inline]
    pub fn queue<'a, 'call, S: Signal>(
        &'a mut self,
        site: &'static Site,
        attempt: &'a mut RunningAttempt<'call>,
        signal: S,
    ) -> Queue<'a, 'call, S> {
        Queue { signal, site, attempt, state: &mut self.state, timer: None }
    }
}

pin_project_lite::pin_project! {
    pub struct Queue<'a, 'call, S> {
        #[pin]
        signal: S,
        site: &'static Site,
        attempt: &'a mut RunningAttempt<'call>,
        state: &'a mut State,
        timer: Option<QueueTimer>,
    }
}

struct QueueTimer {
    timer: Timer,
    end: Moment,
    /// What it was set for.
    wait: (Option<Moment>, bool),
}

impl<S: Signal> Future for Queue<'_, '_, S> {
    type Output = Admission;

    #[cold]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Admission> {
        let mut this = self.project();
        this.state.track_suspension(|state| {
            let mut reached = Moment::LONG_AGO;
            loop {
                let is_set = this.signal.as_mut().is_set(cx);
                let wait = match state.poll_queue(this.site, this.attempt, is_set, cx.waker(), reached) {
                    Ok(admission) => return Poll::Ready(admission),
                    Err(wait) => wait,
                };
                reached = std::task::ready!(poll_timer(this.timer, wait, S::INTERVAL, cx));
            }
        })
    }
}

/// Gives the moment that has been reached.
fn poll_timer(slot: &mut Option<QueueTimer>, wait: Wait, interval: Duration, cx: &mut Context<'_>) -> Poll<Moment> {
    let (length, end) = leg(wait, interval);
    let purpose = (wait.until, wait.is_for_time);
    let set = |length| {
        let timer = if wait.is_for_time { timer::sleep(length) } else { timer::patience(length) };
        QueueTimer { timer, end, wait: purpose }
    };
    *slot = slot.take().filter(|timer| timer.wait == purpose).or_else(|| length.map(set));
    slot.take_if(|timer| timer.timer.as_mut().poll(cx).is_ready()).map_or(Poll::Pending, |timer| Poll::Ready(timer.end))
}

/// The next part of a wait, if it has an end, and when that part is over.
fn leg(wait: Wait, interval: Duration) -> (Option<Duration>, Moment) {
    let length = wait.until.map_or(Duration::MAX, |until| until.since(wait.now)).min(interval);
    (Some(length).filter(|length| *length != Duration::MAX), wait.now.plus(length))
}

impl State {
    fn admit_or_queue(&mut self, site: &'static Site, attempt: &mut RunningAttempt<'_>) -> Admission {
        match attempt.admit_or_queue(site, self.retry_info().attempt == 1) {
            Ok(true) => Admission::Granted,
            Ok(false) => {
                let start = self.start(site);
                self.update_retries(start, |retries| retries.is_wait_for_guard = true);
                Admission::Queued
            }
            Err(refusal) => self.refuse(site, attempt, refusal),
        }
    }

    fn poll_queue(
        &mut self,
        site: &'static Site,
        attempt: &mut RunningAttempt<'_>,
        is_shut_down: bool,
        waker: &Waker,
        reached: Moment,
    ) -> Result<Admission, Wait> {
        let Some(permit) = &mut attempt.limiter_permit else { return Ok(Admission::Granted) };
        let refusal = match if is_shut_down { Err(permit.interruption()) } else { permit.poll(waker, reached) } {
            Ok(Some(wait)) => return Err(wait),
            Ok(None) => {
                if let Self::Retrying(_, retries) = self {
                    retries.finish_wait();
                }
                return Ok(self.admit_or_queue(site, attempt));
            }
            Err(cause) => Refusal::Limited { cause, was_shut_down: is_shut_down },
        };
        attempt.limiter_permit = None;
        Ok(self.refuse(site, attempt, refusal))
    }

    #[cold]
    fn refuse(&mut self, site: &'static Site, attempt: &RunningAttempt<'_>, refusal: Refusal) -> Admission {
        self.start(site);
        match &refusal {
            Refusal::Open(open) => self.refused(site, attempt, open),
            Refusal::Limited { was_shut_down: false, .. } => self.end_refused(Reason::Limited, attempt.options),
            Refusal::Limited { was_shut_down: true, .. } => self.end_refused(Reason::Shutdown, attempt.options),
        }
        Admission::Refused(refusal)
    }
}
