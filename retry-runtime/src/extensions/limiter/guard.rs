//! A limiter as one call meets it.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::task::Waker;
use std::time::Duration;

use super::feedback::{Bounds, Feedback};
use super::keyed::KeyedLimiter;
use super::permit::{HeldPermit, Permit};
use crate::engine::error::LimitCause;
use crate::engine::failure::{Diagnosis, Failure};
use crate::engine::guard::{
    Admission, Guard, Interruption, Milestone, Obstacle, Overview, Refusal, Turn, WakeUp,
};
use crate::engine::policy::{Policy, Reason};
use crate::engine::scope::{self, Inherited, Leases};
use crate::engine::span::Span;
use crate::engine::time::clock::Moment;

pub struct LimiterGuard<'a> {
    permit: Permit<'a>,
    /// The place that a stream keeps while its source is open.
    held: Option<HeldPermit>,
    leases: Leases,
    max_hint: Duration,
    is_forever: bool,
}

impl<'a> LimiterGuard<'a> {
    #[inline]
    pub fn new(limiter: &'a KeyedLimiter, policy: &Policy) -> Self {
        Self {
            permit: Permit::new(limiter),
            held: None,
            leases: Leases::default(),
            max_hint: policy.longest_hint().duration(),
            is_forever: policy.is_forever(),
        }
    }

    pub(crate) fn hold_permit(&mut self) -> Option<HeldPermit> {
        self.end_leases();
        self.permit.succeed_and_hold()
    }

    /// This comes before the permit is given back, so that no task borrows one that has gone.
    #[inline]
    fn end_leases(&mut self) {
        self.leases.end(|| self.permit.lent());
    }

    #[inline]
    fn bounds(&self, admission: &Admission) -> Bounds {
        let Admission {
            site,
            times,
            priority,
            ..
        } = admission;
        Bounds {
            deadline: times.soonest_deadline(),
            binding_deadline: times.binding_deadline(),
            timeout: times.timeout.map(Span::duration),
            function: std::ptr::from_ref(*site).addr(),
            priority: priority.unwrap_or_else(|| scope::read(|inherited| inherited.priority)),
            is_retry: times.turn == Turn::Retry,
            is_hedge: times.turn == Turn::Hedge,
            max_hint: self.max_hint,
            clamps_long_hint: site.clamps_long_hint.unwrap_or(self.is_forever),
        }
    }
}

impl Guard for LimiterGuard<'_> {
    /// An attempt that comes from the queue has its permit already.
    #[inline]
    fn admit(&mut self, admission: &mut Admission) -> Result<(), Obstacle> {
        if !self.permit.is_running() {
            self.permit.bounds = self.bounds(admission);
            let asked = self.permit.ask(admission.now());
            asked.map_err(|exceeded| Obstacle::Refused(Refusal::Limited(exceeded)))?;
        }
        if self.permit.is_running() {
            Ok(())
        } else {
            Err(Obstacle::NotFree(Reason::Limited))
        }
    }

    /// What another guard refuses holds no permit and pays no rate.
    fn turn_back(&mut self) {
        if self.permit.is_running() {
            self.permit.end(Feedback::Unused, None);
        }
    }

    fn poll_queue(
        &mut self,
        waker: &Waker,
        flag: Option<usize>,
        reached: Moment,
    ) -> Result<Option<WakeUp>, Refusal> {
        self.permit
            .poll(waker, flag, reached)
            .map_err(Refusal::Limited)
    }

    fn refusal_at_shutdown(&self) -> Option<Refusal> {
        let refusal = || Refusal::Limited(self.permit.refusal((LimitCause::Shutdown, None)));
        self.permit.is_waiting().then(refusal)
    }

    #[inline]
    fn passes_down(&self) -> bool {
        self.permit.is_running() || self.held.is_some()
    }

    #[inline]
    fn pass_down(&self, inherited: &mut Inherited) {
        if self.passes_down() {
            inherited.lend(self.permit.lent());
        }
    }

    #[inline]
    fn after_poll(&mut self, _has_ended: bool) -> Result<(), Interruption> {
        self.leases.collect(|| self.permit.lent());
        Ok(())
    }

    #[inline]
    fn reach(&mut self, milestone: Milestone) {
        if milestone == Milestone::Opened {
            self.held = self.hold_permit();
        }
    }

    #[inline(always)]
    fn succeeded(&mut self) {
        self.end_leases();
        self.permit.succeed();
        self.held = None;
    }

    fn failed(&mut self, failure: &Failure) {
        self.end_leases();
        self.held = None;
        let feedback = match failure.diagnosis {
            Diagnosis::Ignored => return self.permit.end(Feedback::Nothing, None),
            Diagnosis::Unrelated | Diagnosis::CrowdedOut => Feedback::Nothing,
            Diagnosis::CutShort => Feedback::CutShort,
            Diagnosis::Answered | Diagnosis::Failed => Feedback::RoomToSpare,
            Diagnosis::Conflict => Feedback::Contended,
            Diagnosis::RateLimited { .. } => Feedback::RateLimited,
            Diagnosis::Overloaded => Feedback::Overloaded,
            Diagnosis::TimedOut => Feedback::TimedOut,
        };
        if failure.was_turned_away() && self.permit.is_running() {
            self.permit.issuer.refund(self.permit.bounds.is_hedge);
        }
        let may_pause = matches!(
            feedback,
            Feedback::Overloaded | Feedback::RateLimited | Feedback::TimedOut
        );
        self.permit.end(
            feedback,
            failure.hint().filter(|_| may_pause).map(Span::duration),
        );
    }

    fn restart(&mut self) {
        *self = self.another();
    }

    #[inline]
    fn describe<'a>(&'a self, overview: &mut Overview<'a>) {
        overview.queue = Some(self.permit.issuer.name());
    }

    fn another(&self) -> Self {
        Self {
            permit: Permit::new(self.permit.issuer),
            held: None,
            leases: Leases::default(),
            ..*self
        }
    }
}

impl Drop for LimiterGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.end_leases();
    }
}
