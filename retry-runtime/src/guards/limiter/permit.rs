//! The one way in for an attempt, and the one way out.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use super::gate::{Answer, Refusal, Started, Wait};
use super::queue::{Place, Request};
use super::{Feedback, Limiter};
use crate::errors::{LimitCause, LimitExceeded};
use crate::guards::Key;
use crate::platform::clock::{Deadline, Moment};
use crate::platform::lending::{self, Held, Lending};
use crate::platform::nesting::{self, InnerCalls};

/// A limiter as one call meets it.
pub(crate) struct KeyedLimiter {
    limiter: Cow<'static, Limiter>,
    pub(crate) key: Option<Key>,
    pub(crate) cost: u64,
    /// The call's place in the queue, from its first attempt on; 0 before.
    age: AtomicU64,
    pub(crate) is_logged: bool,
}

/// The time that an attempt has, and the address that stands for its function.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bounds {
    pub(crate) deadline: Option<Deadline>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) function: usize,
}

/// A place in the queue, and then the right to run one attempt. Dropping it gives up either.
pub(crate) struct Permit<'a> {
    issuer: &'a KeyedLimiter,
    number: u64,
    bounds: Bounds,
    stage: Stage,
}

#[derive(Clone, Copy)]
enum Stage {
    Waiting { since: Moment },
    Running(Started),
    Ended,
}

impl KeyedLimiter {
    #[inline]
    pub(crate) fn new(limiter: Cow<'static, Limiter>) -> Self {
        Self { limiter, key: None, cost: 1, age: AtomicU64::new(0), is_logged: true }
    }

    pub(crate) fn name(&self) -> &Arc<str> {
        &self.limiter.0.name
    }

    /// A permit that can be used now, or one that [`is_waiting`](Permit::is_waiting).
    pub(crate) fn admit(&self, bounds: Bounds) -> Result<Permit<'_>, LimitExceeded> {
        let around = lending::innermost(self.gate());
        let admitted = self.limiter.update(self.is_logged, Moment::LONG_AGO, |state, effects| {
            state.permits += 1;
            if self.age.load(Relaxed) == 0 {
                self.age.store(around.map_or(state.permits, |held| held.age), Relaxed);
            }
            let request = Request {
                place: self.place(state.permits),
                cost: self.cost,
                lender: around.map(|held| held.permit),
                since: state.now,
                bounds: Bounds { deadline: bounds.deadline.map(|deadline| deadline.later_by(state.lead)), ..bounds },
            };
            let stage = state.gate(self.key, &mut effects.wakers, |gate, cx| match gate.start_now(&request, cx) {
                Some(started) => Ok(Stage::Running(started)),
                None => gate.join(request, cx).map(|()| Stage::Waiting { since: cx.now }),
            });
            effects.waited = matches!(stage, Ok(Stage::Running(_))).then_some(Duration::ZERO);
            effects.refused = stage.is_err();
            stage.map(|stage| Permit { issuer: self, number: request.place.permit, bounds, stage })
        });
        admitted.map_err(|refusal| self.refusal(refusal))
    }

    fn refusal(&self, (cause, retry_in): Refusal) -> LimitExceeded {
        LimitExceeded::new(self.name().clone(), cause, retry_in)
    }

    fn place(&self, permit: u64) -> Place {
        Place { age: self.age.load(Relaxed), permit }
    }

    fn gate(&self) -> lending::Gate {
        (Arc::as_ptr(&self.limiter.0).addr(), self.key.map(Key::hash_value))
    }
}

impl Permit<'_> {
    pub(crate) fn is_waiting(&self) -> bool {
        matches!(self.stage, Stage::Waiting { .. })
    }

    /// `Ok(None)` once the attempt may start. `reached` is the end of the last [`Wait`] that was waited out.
    pub(crate) fn poll(&mut self, waker: &Waker, reached: Moment) -> Result<Option<Wait>, LimitExceeded> {
        let (Stage::Waiting { since }, issuer) = (self.stage, self.issuer) else { return Ok(None) };
        let (place, mut waker) = (issuer.place(self.number), Some(waker.clone()));
        let lender = lending::innermost(issuer.gate()).map(|held| held.permit);
        let answer = issuer.limiter.update(issuer.is_logged, reached, |state, effects| {
            let answer =
                state.gate(issuer.key, &mut effects.wakers, |gate, cx| gate.poll(place, lender, &mut waker, cx));
            match answer {
                Answer::Start(started) => {
                    let waited = started.time.since(since);
                    state.totals.waited = state.totals.waited.saturating_add(waited);
                    (self.stage, effects.waited) = (Stage::Running(started), Some(waited));
                }
                Answer::Refused(_) => (self.stage, effects.refused) = (Stage::Ended, true),
                Answer::Wait(_) => {}
            }
            answer
        });
        match answer {
            Answer::Start(_) => Ok(None),
            Answer::Wait(wait) => Ok(Some(wait)),
            Answer::Refused(refusal) => Err(issuer.refusal(refusal)),
        }
    }

    /// What a waiter returns that is told to shut down.
    pub(crate) fn interruption(&self) -> LimitExceeded {
        self.issuer.refusal((LimitCause::Shutdown, None))
    }

    /// While the result lives, calls on this thread may borrow the permit.
    pub(crate) fn lend(&self) -> Lending {
        Lending::new(Held { gate: self.issuer.gate(), permit: self.number, age: self.issuer.age.load(Relaxed) })
    }

    /// The pause begins before the permit passes on, so that no waiter slips through.
    pub(crate) fn end(&mut self, feedback: Feedback, pause: Option<Duration>) {
        let (issuer, stage) = (self.issuer, std::mem::replace(&mut self.stage, Stage::Ended));
        if matches!(stage, Stage::Ended) {
            return;
        }
        issuer.limiter.update(issuer.is_logged, Moment::LONG_AGO, |state, effects| {
            state.gate(issuer.key, &mut effects.wakers, |gate, cx| match stage {
                Stage::Running(started) => {
                    effects.pause = pause.filter(|pause| gate.pace.pause(*pause, cx.now));
                    gate.end(self.number, started, feedback, &self.bounds, cx);
                }
                _ => gate.leave(issuer.place(self.number), cx),
            });
        });
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        if !matches!(self.stage, Stage::Ended) {
            let were_queued = self.is_waiting();
            nesting::tell_enclosing(InnerCalls { were_queued, were_running: !were_queued, ..InnerCalls::default() });
            self.end(Feedback::Nothing, None);
        }
    }
}
