//! The one way into a limiter for an attempt, and the one way out.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use super::feedback::{Bounds, Feedback};
use super::gate::{Answer, Context, Gate, Refusal, Started};
use super::gates::Gates;
use super::handle::Limiter;
use super::keyed::KeyedLimiter;
use super::queue::{Place, Request};
use crate::engine::error::{LimitCause, LimitExceeded};
use crate::engine::guard::WakeUp;
use crate::engine::key::Key;
use crate::engine::scope::{self, Lent, onlooker};
use crate::engine::switches::Switch;
use crate::engine::time::clock::Moment;

/// A place in the queue, and then the right to run one attempt. Dropping it gives up either.
pub(super) struct Permit<'a> {
    pub(super) issuer: &'a KeyedLimiter,
    /// It is 0 until the permit has been asked for.
    number: u64,
    pub(super) bounds: Bounds,
    stage: Stage,
}

#[derive(Clone, Copy)]
enum Stage {
    /// It has not been asked for, or has ended.
    Idle,
    Waiting {
        since: Moment,
    },
    Running(Started),
    /// It is running, and a calm limiter has only counted it.
    Counted {
        since: Moment,
    },
}

impl<'a> Permit<'a> {
    #[inline]
    pub(super) fn new(issuer: &'a KeyedLimiter) -> Self {
        Self {
            issuer,
            number: 0,
            bounds: Bounds::default(),
            stage: Stage::Idle,
        }
    }

    #[inline]
    pub(super) fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Running(_) | Stage::Counted { .. })
    }

    pub(super) fn is_waiting(&self) -> bool {
        matches!(self.stage, Stage::Waiting { .. })
    }

    fn place(&self) -> Place {
        let rank = i32::MAX.abs_diff(self.bounds.priority);
        Place {
            rank,
            age: self.issuer.age.load(Relaxed),
            permit: self.number,
        }
    }

    pub(super) fn refusal(&self, (cause, retry_in): Refusal) -> LimitExceeded {
        LimitExceeded::new(self.issuer.name().clone(), cause, retry_in)
    }

    /// After `Ok` it is running or waiting. A hedge never waits, and then stays idle.
    #[inline]
    pub(super) fn ask(&mut self, now: Moment) -> Result<(), LimitExceeded> {
        let issuer = self.issuer;
        let around = scope::lent(issuer.gate_id());
        if issuer.key.is_none() && around.is_none() && !Switch::QueueGauges.is_on() {
            if let Some(number) = issuer.limiter.0.calm.admit() {
                self.take_number(number, None);
                self.stage = Stage::Counted { since: now };
                issuer.note_charge(self.bounds.is_hedge, None);
                return Ok(());
            }
        }
        self.ask_under_lock(around)
            .map_err(|refusal| self.refusal(refusal))
    }

    /// A call inside an attempt has that attempt's age, so that work which has begun ends first.
    #[inline]
    fn take_number(&mut self, number: u64, around: Option<Lent>) {
        self.number = number;
        if self.issuer.age.load(Relaxed) == 0 {
            self.issuer
                .age
                .store(around.map_or(number, |lent| lent.age), Relaxed);
        }
    }

    fn ask_under_lock(&mut self, around: Option<Lent>) -> Result<(), Refusal> {
        let issuer = self.issuer;
        issuer.update(Moment::LONG_AGO, |gates, to_announce| {
            gates.permits += 1;
            self.take_number(gates.permits, around);
            // A lease may have ended meanwhile.
            let around = around.and_then(|_| scope::lent(issuer.gate_id()));
            let request = self.request(around, gates);
            gates.gate(issuer.key, &mut to_announce.wakers, |gate, cx| {
                if let Some(started) = gate.start_now(&request, cx) {
                    self.start(started);
                    to_announce.waited = Some(Duration::ZERO);
                } else if !self.bounds.is_hedge {
                    let joined = join(gate, request, cx);
                    to_announce.refused = joined.is_err();
                    joined?;
                    self.stage = Stage::Waiting { since: cx.now };
                }
                Ok(())
            })
        })
    }

    /// Its times are by the limiter's clock.
    fn request(&self, around: Option<Lent>, gates: &Gates) -> Request {
        let Bounds {
            deadline,
            binding_deadline,
            ..
        } = self.bounds;
        let [deadline, binding_deadline] =
            [deadline, binding_deadline].map(|deadline| Some(deadline?.later_by(gates.lead)));
        Request {
            place: self.place(),
            cost: self.issuer.cost,
            lender: around.map(|lent| lent.permit),
            since: gates.now,
            bounds: Bounds {
                deadline,
                binding_deadline,
                ..self.bounds
            },
        }
    }

    fn start(&mut self, started: Started) {
        self.stage = Stage::Running(started);
        self.issuer
            .note_charge(self.bounds.is_hedge, Some(started.time));
    }

    /// `Ok(None)` once the attempt may start.
    pub(super) fn poll(
        &mut self,
        waker: &Waker,
        flag: Option<usize>,
        reached: Moment,
    ) -> Result<Option<WakeUp>, LimitExceeded> {
        let (Stage::Waiting { since }, issuer) = (self.stage, self.issuer) else {
            return Ok(None);
        };
        let (place, mut waker) = (self.place(), Some(waker.clone()));
        let answer = issuer.update(reached, |gates, to_announce| {
            let lender = scope::lent(issuer.gate_id()).map(|lent| lent.permit);
            let answer = gates.gate(issuer.key, &mut to_announce.wakers, |gate, cx| {
                gate.poll(place, (lender, flag), &mut waker, cx)
            });
            match answer {
                Answer::Start(started) => {
                    let waited = started.time.since(since);
                    gates.totals.waited = gates.totals.waited.saturating_add(waited);
                    to_announce.waited = Some(waited);
                    self.start(started);
                }
                Answer::Refused(_) => {
                    to_announce.refused = true;
                    self.stage = Stage::Idle;
                }
                Answer::Wait(_) => {}
            }
            answer
        });
        match answer {
            Answer::Start(_) => Ok(None),
            Answer::Wait(wake_up) => Ok(Some(wake_up)),
            Answer::Refused(refusal) => Err(self.refusal(refusal)),
        }
    }

    /// What the calls inside its attempt may borrow.
    #[inline]
    pub(super) fn lent(&self) -> Lent {
        Lent {
            gate: self.issuer.gate_id(),
            permit: self.number,
            age: self.issuer.age.load(Relaxed),
        }
    }

    #[inline]
    pub(super) fn succeed(&mut self) {
        if matches!(self.stage, Stage::Counted { .. }) && self.issuer.limiter.0.calm.release() {
            self.stage = Stage::Idle;
        } else {
            self.end(Feedback::Succeeded, None);
        }
    }

    /// Ends it as a success. Under a concurrency that is explicitly set, its place stays taken
    /// until the result is dropped.
    pub(super) fn succeed_and_hold(&mut self) -> Option<HeldPermit> {
        let (stage, issuer) = (self.stage, self.issuer);
        if !self.is_running() {
            return None;
        }
        self.stage = Stage::Idle;
        let source = issuer.update(Moment::LONG_AGO, |gates, to_announce| {
            let started = self.started(stage, gates)?;
            gates.gate(issuer.key, &mut to_announce.wakers, |gate, cx| {
                gate.learn(
                    self.number,
                    started,
                    (Feedback::Succeeded, None),
                    &self.bounds,
                    cx,
                );
                if cx.config.concurrency.is_none() {
                    gate.take_back(self.number, started.source, cx);
                }
                cx.config.concurrency.map(|_| started.source)
            })
        })?;
        let limiter = Limiter::clone(&issuer.limiter);
        Some(HeldPermit {
            limiter,
            key: issuer.key,
            number: self.number,
            source,
        })
    }

    /// `None` unless its attempt was running at this stage.
    fn started(&self, stage: Stage, gates: &Gates) -> Option<Started> {
        match stage {
            Stage::Running(started) => Some(started),
            Stage::Counted { since } => {
                let later_starts = gates.permits.saturating_sub(self.number);
                Some(
                    gates
                        .without_key
                        .started_calmly(since.plus(gates.lead), later_starts),
                )
            }
            Stage::Idle | Stage::Waiting { .. } => None,
        }
    }

    /// `hint` is the pause that the service has asked for.
    pub(super) fn end(&mut self, feedback: Feedback, hint: Option<Duration>) {
        let (stage, issuer) = (std::mem::replace(&mut self.stage, Stage::Idle), self.issuer);
        if matches!(stage, Stage::Idle) {
            return;
        }
        issuer.update(Moment::LONG_AGO, |gates, to_announce| {
            let started = self.started(stage, gates);
            gates.gate(issuer.key, &mut to_announce.wakers, |gate, cx| {
                if let Stage::Waiting { since } = stage {
                    gate.note_dropped(cx.now.since(since), cx.now);
                    gate.leave(self.place(), cx);
                }
                let Some(started) = started else { return };
                if feedback == Feedback::Dropped {
                    gate.note_dropped(started.waited, cx.now);
                }
                to_announce.pause =
                    gate.learn(self.number, started, (feedback, hint), &self.bounds, cx);
                gate.take_back(self.number, started.source, cx);
            });
        });
    }

    #[cold]
    fn abandon(&mut self) {
        let is_waiting = self.is_waiting();
        scope::report(|caller| {
            caller.inner_calls.were_queued |= is_waiting;
            caller.inner_calls.were_running |= !is_waiting;
        });
        self.end(Feedback::Dropped, None);
    }
}

fn join(gate: &mut Gate, request: Request, cx: &mut Context<'_>) -> Result<(), Refusal> {
    // The call that a log writer or a listener looks at may hold the permit that it would wait for.
    if onlooker::is_inside_any() && gate.adaptive.limit() != usize::MAX {
        return Err((LimitCause::Watching, None));
    }
    gate.join(request, cx)
}

impl Drop for Permit<'_> {
    #[inline]
    fn drop(&mut self) {
        if !matches!(self.stage, Stage::Idle) {
            self.abandon();
        }
    }
}

/// A limiter's permit that has outlasted its attempt, from
/// [`Call::hold_permit`](crate::call::Call::hold_permit). Dropping it gives it back.
#[must_use]
pub struct HeldPermit {
    limiter: Limiter,
    key: Option<Key>,
    number: u64,
    source: Option<u64>,
}

impl Drop for HeldPermit {
    fn drop(&mut self) {
        self.limiter
            .update(true, Moment::LONG_AGO, |gates, to_announce| {
                gates.gate(self.key, &mut to_announce.wakers, |gate, cx| {
                    gate.take_back(self.number, self.source, cx)
                });
            });
    }
}

impl fmt::Debug for HeldPermit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HeldPermit")
            .field("limiter", &self.limiter.name())
            .finish_non_exhaustive()
    }
}
