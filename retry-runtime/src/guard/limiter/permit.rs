//! The one way in for an attempt, and the one way out.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use super::gate::{Answer, Context, Gate, Refusal, Started, Wait};
use super::queue::{Place, Request};
use super::{Feedback, Limiter};
use crate::error::{LimitCause, LimitExceeded};
use crate::guard::Key;
use crate::scope::{self, Lent, watcher};
use crate::time::clock::{Deadline, Moment};

/// A limiter as one call meets it.
pub(crate) struct KeyedLimiter {
    limiter: Cow<'static, Limiter>,
    pub(crate) key: Option<Key>,
    pub(crate) cost: u64,
    /// The call's place in the queue, from its first attempt on; 0 before.
    age: AtomicU64,
    /// The real costs of the running attempt and of its hedge, or [`NOT_SET`].
    real_costs: [AtomicU64; 2],
    pub(crate) is_logged: bool,
}

const NOT_SET: u64 = u64::MAX;

/// What the quotas have counted for one attempt.
#[derive(Clone, Copy)]
pub(crate) struct Charge<'a> {
    issuer: &'a KeyedLimiter,
    time: Moment,
    real_cost: &'a AtomicU64,
}

impl Charge<'_> {
    pub(crate) fn set_cost(self, cost: u64) {
        let Self { issuer, time, real_cost } = self;
        issuer.limiter.update(issuer.is_logged, Moment::LONG_AGO, |state, effects| {
            let old = Some(real_cost.swap(cost.min(NOT_SET - 1), Relaxed)).filter(|old| *old != NOT_SET);
            state.gate(issuer.key, &mut effects.wakers, |gate, cx| {
                gate.quotas.correct_cost(time, old.unwrap_or(issuer.cost), cost, cx.now);
                gate.hand_out(cx);
            });
        });
    }

    /// For an attempt that the service turned away. A cost that the body has set stands.
    pub(crate) fn give_back(self) {
        if self.real_cost.load(Relaxed) == NOT_SET {
            self.set_cost(0);
        }
    }
}

/// The time that an attempt has, and the address that stands for its function.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bounds {
    pub(crate) deadline: Option<Deadline>,
    /// The one that the attempt cannot outlast. If that is another, it may queue for as long as its timeout.
    pub(crate) binding_deadline: Option<Deadline>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) function: usize,
    pub(crate) priority: i32,
    pub(crate) is_retry: bool,
    pub(crate) is_hedge: bool,
    pub(crate) max_hint: Duration,
    pub(crate) clamps_long_hint: bool,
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
        Self {
            limiter,
            key: None,
            cost: 1,
            age: AtomicU64::new(0),
            real_costs: [NOT_SET; 2].map(AtomicU64::new),
            is_logged: true,
        }
    }

    pub(crate) fn name(&self) -> &Arc<str> {
        &self.limiter.0.name
    }

    /// A permit that has yet to [`ask`](Permit::ask). It is filled in where it stays, which is cheaper than moving one.
    #[inline]
    pub(crate) fn permit(&self, bounds: Bounds) -> Permit<'_> {
        self.real_costs[usize::from(bounds.is_hedge)].store(NOT_SET, Relaxed);
        Permit { issuer: self, number: 0, bounds, stage: Stage::Ended }
    }

    fn refusal(&self, (cause, retry_in): Refusal) -> LimitExceeded {
        LimitExceeded::new(self.name().clone(), cause, retry_in)
    }

    #[inline]
    fn gate(&self) -> scope::Gate {
        (Arc::as_ptr(&self.limiter.0).addr(), self.key.map(Key::hash_value))
    }
}

impl<'a> Permit<'a> {
    fn place(&self) -> Place {
        Place { rank: i32::MAX.abs_diff(self.bounds.priority), age: self.issuer.age.load(Relaxed), permit: self.number }
    }

    /// `None` unless its attempt is running.
    #[inline]
    pub(crate) fn charge(&self) -> Option<Charge<'a>> {
        let Stage::Running(Started { time, .. }) = self.stage else { return None };
        Some(Charge {
            issuer: self.issuer,
            time,
            real_cost: &self.issuer.real_costs[usize::from(self.bounds.is_hedge)],
        })
    }

    /// After `Ok` it can be used, unless it [`is_waiting`](Self::is_waiting).
    #[inline]
    pub(crate) fn ask(&mut self) -> Result<(), LimitExceeded> {
        let join = |gate: &mut Gate, request, cx: &mut Context<'_>| {
            // The call that it watches may hold the permit that it would wait for.
            if watcher::is_inside_any() && gate.adaptive.limit() != usize::MAX {
                return Err((LimitCause::Watching, None));
            }
            gate.join(request, cx).map(|()| true)
        };
        self.ask_and_else(join).map_err(|refusal| self.issuer.refusal(refusal))
    }

    /// Says whether it can be used now. It neither waits nor counts as refused.
    pub(crate) fn ask_if_free(&mut self) -> bool {
        self.ask_and_else(|_, _, _| Ok(false)).is_ok() && matches!(self.stage, Stage::Running(_))
    }

    /// `join` says whether it has put the request in the queue.
    #[inline]
    fn ask_and_else(
        &mut self,
        join: impl FnOnce(&mut Gate, Request, &mut Context<'_>) -> Result<bool, Refusal>,
    ) -> Result<(), Refusal> {
        let (issuer, around) = (self.issuer, scope::lent(self.issuer.gate()));
        issuer.limiter.update(issuer.is_logged, Moment::LONG_AGO, |state, effects| {
            state.permits += 1;
            self.number = state.permits;
            if issuer.age.load(Relaxed) == 0 {
                issuer.age.store(around.map_or(self.number, |held| held.age), Relaxed);
            }
            let [deadline, binding_deadline] = [self.bounds.deadline, self.bounds.binding_deadline]
                .map(|deadline| Some(deadline?.later_by(state.lead)));
            let request = Request {
                place: self.place(),
                cost: issuer.cost,
                lender: around.map(|held| held.permit),
                since: state.now,
                bounds: Bounds { deadline, binding_deadline, ..self.bounds },
            };
            state.gate(issuer.key, &mut effects.wakers, |gate, cx| {
                if let Some(started) = gate.start_now(&request, cx) {
                    (self.stage, effects.waited) = (Stage::Running(started), Some(Duration::ZERO));
                } else if join(gate, request, cx).inspect_err(|_| effects.refused = true)? {
                    self.stage = Stage::Waiting { since: cx.now };
                }
                Ok(())
            })
        })
    }

    pub(crate) fn is_waiting(&self) -> bool {
        matches!(self.stage, Stage::Waiting { .. })
    }

    /// `Ok(None)` once the attempt may start. `reached` is the end of the last [`Wait`] that was waited out.
    pub(crate) fn poll(
        &mut self,
        waker: &Waker,
        flag: Option<usize>,
        reached: Moment,
    ) -> Result<Option<Wait>, LimitExceeded> {
        let (Stage::Waiting { since }, issuer) = (self.stage, self.issuer) else { return Ok(None) };
        let (place, mut waker) = (self.place(), Some(waker.clone()));
        let lender = scope::lent(issuer.gate()).map(|held| held.permit);
        let answer = issuer.limiter.update(issuer.is_logged, reached, |state, effects| {
            let answer = state
                .gate(issuer.key, &mut effects.wakers, |gate, cx| gate.poll(place, (lender, flag), &mut waker, cx));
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

    /// What the calls inside its attempt may borrow.
    #[inline]
    pub(crate) fn lent(&self) -> Lent {
        Lent { gate: self.issuer.gate(), permit: self.number, age: self.issuer.age.load(Relaxed) }
    }

    /// Ends it as a success. Under a written concurrency, its place stays taken until the result is dropped.
    pub(crate) fn succeed_and_hold(&mut self) -> Option<HeldPermit> {
        let (Stage::Running(started), issuer) = (self.stage, self.issuer) else { return None };
        self.stage = Stage::Ended;
        let is_held = issuer.limiter.update(issuer.is_logged, Moment::LONG_AGO, |state, effects| {
            state.gate(issuer.key, &mut effects.wakers, |gate, cx| {
                gate.learn(self.number, started, (Feedback::Succeeded, None), &self.bounds, cx);
                if cx.config.concurrency.is_none() {
                    gate.take_back(self.number, started.source, cx);
                }
                cx.config.concurrency.is_some()
            })
        });
        let (key, number, source) = (issuer.key, self.number, started.source);
        is_held.then(|| HeldPermit { limiter: Limiter::clone(&issuer.limiter), key, number, source })
    }

    pub(crate) fn end(&mut self, feedback: Feedback, hint: Option<Duration>) {
        let (issuer, stage) = (self.issuer, std::mem::replace(&mut self.stage, Stage::Ended));
        if matches!(stage, Stage::Ended) {
            return;
        }
        issuer.limiter.update(issuer.is_logged, Moment::LONG_AGO, |state, effects| {
            state.gate(issuer.key, &mut effects.wakers, |gate, cx| match stage {
                Stage::Running(started) => {
                    if feedback == Feedback::Dropped {
                        gate.note_dropped(started.waited, cx.now);
                    }
                    effects.pause = gate.learn(self.number, started, (feedback, hint), &self.bounds, cx);
                    gate.take_back(self.number, started.source, cx);
                }
                Stage::Waiting { since } => {
                    gate.note_dropped(cx.now.since(since), cx.now);
                    gate.leave(self.place(), cx);
                }
                Stage::Ended => {}
            });
        });
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        if !matches!(self.stage, Stage::Ended) {
            scope::report(|caller| match self.is_waiting() {
                true => caller.inner_calls.were_queued = true,
                false => caller.inner_calls.were_running = true,
            });
            self.end(Feedback::Dropped, None);
        }
    }
}

/// A limiter's permit that has outlasted its attempt, from [`Call::hold_permit`](crate::call::Call::hold_permit). Dropping it
/// gives it back.
#[must_use]
pub struct HeldPermit {
    limiter: Limiter,
    key: Option<Key>,
    number: u64,
    source: Option<u64>,
}

impl Drop for HeldPermit {
    fn drop(&mut self) {
        self.limiter.update(true, Moment::LONG_AGO, |state, effects| {
            state.gate(self.key, &mut effects.wakers, |gate, cx| gate.take_back(self.number, self.source, cx));
        });
    }
}

impl fmt::Debug for HeldPermit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HeldPermit").field("limiter", &self.limiter.name()).finish_non_exhaustive()
    }
}
