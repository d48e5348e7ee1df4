//! The options `timeout`, `deadline` and `reset_after`, as a guard.

#![allow(missing_docs, reason = "public only to generated code")]

use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::obstacle::{Interruption, Obstacle};
use super::protocol::{Admission, Grace, Guard, Milestone, Overview};
use super::times::{Times, Turn};
use crate::engine::error::{LastFailure, TimedOut};
use crate::engine::policy::{LONGEST, Policy};
use crate::engine::policy_patch;
use crate::engine::scope::{self, Inherited};
use crate::engine::span::Span;
use crate::engine::time::alarm::Alarm;
use crate::engine::time::clock::{self, Deadline, sooner};

/// As a guard, the times only note when an attempt starts under a limit. That is all that a
/// function needs which has no limit of its own, to tell whether an inherited deadline left it
/// enough time.
impl Guard for Times {
    #[inline(always)]
    fn admit(&mut self, admission: &mut Admission) -> Result<(), Obstacle> {
        self.turn = admission.turn();
        let has_limit = self.timeout.is_some()
            || self.deadline.is_some()
            || scope::read(|inherited| inherited.deadline.is_some());
        if has_limit {
            self.started = Some(admission.now());
        }
        admission.times = *self;
        Ok(())
    }

    /// In a stream, the timeout bounds each silence.
    #[inline]
    fn reach(&mut self, milestone: Milestone) {
        self.started = None;
        self.has_source |= milestone == Milestone::Opened;
    }

    fn restart(&mut self) {
        *self = self.another();
    }

    #[inline]
    fn describe<'a>(&'a self, overview: &mut Overview<'a>) {
        overview.times = self;
    }

    fn another(&self) -> Self {
        Self {
            deadline: self.deadline,
            is_timed: self.is_timed,
            ..Self::UNLIMITED
        }
    }
}

/// The times of a function that has limits of its own.
pub struct TimeLimits {
    times: Times,
    own_timeout: Option<Span>,
    alarm: Alarm,
}

impl TimeLimits {
    /// Starts the call's deadline.
    #[inline(always)]
    pub fn new(policy: &Policy, timeout: Option<Duration>) -> Self {
        let deadline = policy
            .time_limit()
            .map(|length| Deadline::new(clock::now(), length));
        Self {
            times: Times {
                deadline,
                is_timed: policy.healthy_spell().is_some(),
                is_fresh: deadline.is_some(),
                ..Times::UNLIMITED
            },
            own_timeout: timeout.map(|timeout| Span::new(timeout.min(LONGEST))),
            alarm: Alarm::default(),
        }
    }

    #[inline(always)]
    fn poll_timeout(
        &mut self,
        timeout: Span,
        grace: &Grace,
        cx: &mut Context<'_>,
    ) -> Poll<Interruption> {
        let started = match self.times.started {
            Some(started) if grace.unpolled.is_zero() => started,
            Some(started) => started.plus(grace.unpolled).min(clock::now()),
            None => clock::now(),
        };
        self.times.started = Some(started);
        let started = grace
            .progress
            .map_or(started, |progress| progress.max(started));
        let own = started.plus_span(timeout);
        let cutoff = self
            .times
            .binding_deadline()
            .map_or(own, |deadline| deadline.end.min(own));
        // Once the alarm is set, the clock is asked first. An attempt that never lets its task rest
        // would starve the timer.
        let is_new = !self.alarm.is_set() && grace.next_poll.is_none() && started < cutoff;
        if is_new || clock::now() < cutoff {
            if grace.next_poll.is_some_and(|next_poll| next_poll < cutoff) {
                return Poll::Pending;
            }
            ready!(self.alarm.poll(started, cutoff, cx));
        }
        self.alarm.unset();
        self.times.is_cut_off = true;
        let after = cutoff.since(started);
        Poll::Ready(Interruption::TimedOut(TimedOut {
            after,
            last_failure: LastFailure::default(),
        }))
    }
}

impl Guard for TimeLimits {
    #[inline(always)]
    fn admit(&mut self, admission: &mut Admission) -> Result<(), Obstacle> {
        self.times.is_poll = admission.site.is_poll;
        if self.own_timeout.is_some() {
            self.times.timeout = policy_patch::timeout(admission.site)
                .map(Span::new)
                .or(self.own_timeout);
        }
        if std::mem::take(&mut self.times.is_fresh) {
            admission.now = self.times.deadline.map(|deadline| deadline.start);
        }
        admission.is_timed |= self.times.is_timed;
        self.times.admit(admission)
    }

    #[inline]
    fn passes_down(&self) -> bool {
        let Times {
            deadline,
            timeout,
            turn,
            ..
        } = self.times;
        deadline.is_some() || turn != Turn::First && timeout.is_some()
    }

    #[inline(always)]
    fn pass_down(&self, inherited: &mut Inherited) {
        if self.times.timeout.is_some() {
            inherited.cutoff = self.times.strict_deadline_under(inherited);
        }
        inherited.deadline = sooner(inherited.deadline, self.times.deadline);
    }

    #[inline(always)]
    fn poll_cutoff(&mut self, grace: &mut Grace, cx: &mut Context<'_>) -> Poll<Interruption> {
        match self.times.timeout {
            Some(timeout) => self.poll_timeout(timeout, grace, cx),
            None => Poll::Pending,
        }
    }

    #[inline]
    fn reach(&mut self, milestone: Milestone) {
        self.times.reach(milestone);
    }

    fn restart(&mut self) {
        *self = self.another();
    }

    #[inline]
    fn describe<'a>(&'a self, overview: &mut Overview<'a>) {
        overview.times = &self.times;
    }

    fn another(&self) -> Self {
        Self {
            times: self.times.another(),
            alarm: Alarm::default(),
            own_timeout: self.own_timeout,
        }
    }
}
