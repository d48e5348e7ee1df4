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
use crate::engine::time::alarm::Alarm;
use crate::engine::time::clock::{self, Deadline, sooner};

/// A function with a breaker or a limiter has this guard too, since those have to know whether an
/// inherited deadline left an attempt enough time.
pub struct TimeLimits {
    times: Times,
    own_timeout: Option<Duration>,
    alarm: Alarm,
    has_reset_after: bool,
    /// The deadline has just begun, so its start also serves as that of the first attempt.
    is_fresh: bool,
}

impl TimeLimits {
    /// Starts the call's deadline.
    #[inline(always)]
    pub fn new(policy: &Policy, timeout: Option<Duration>) -> Self {
        let deadline = policy.time_limit().map(|length| Deadline::new(clock::now(), length));
        Self {
            times: Times { deadline, ..Times::UNLIMITED },
            own_timeout: timeout.map(|timeout| timeout.min(LONGEST)),
            alarm: Alarm::Unset,
            has_reset_after: policy.healthy_spell().is_some(),
            is_fresh: deadline.is_some(),
        }
    }

    fn poll_timeout(
        &mut self,
        timeout: Duration,
        grace: &Grace,
        cx: &mut Context<'_>,
    ) -> Poll<Interruption> {
        let started = match self.times.started {
            Some(started) if grace.unpolled.is_zero() => started,
            Some(started) => started.plus(grace.unpolled).min(clock::now()),
            None => clock::now(),
        };
        self.times.started = Some(started);
        let started = grace.progress.map_or(started, |progress| progress.max(started));
        let own = started.plus(timeout);
        let cutoff = self.times.binding_deadline().map_or(own, |deadline| deadline.end.min(own));
        // Once the alarm is set, the clock is asked first. An attempt that never lets its task rest
        // would starve the timer.
        let is_new = !self.alarm.is_set() && grace.next_poll.is_none() && started < cutoff;
        if is_new || clock::now() < cutoff {
            if grace.next_poll.is_some_and(|next_poll| next_poll < cutoff) {
                return Poll::Pending;
            }
            ready!(self.alarm.poll(started, cutoff, cx));
        }
        self.alarm = Alarm::Unset;
        self.times.is_cut_off = true;
        let after = cutoff.since(started);
        Poll::Ready(Interruption::TimedOut(TimedOut { after, last_failure: LastFailure::default() }))
    }
}

impl Guard for TimeLimits {
    #[inline(always)]
    fn admit(&mut self, admission: &mut Admission) -> Result<(), Obstacle> {
        let times = &mut self.times;
        times.turn = admission.turn();
        times.is_poll = admission.site.is_poll;
        if self.own_timeout.is_some() {
            times.timeout = policy_patch::timeout(admission.site).or(self.own_timeout);
        }
        if std::mem::take(&mut self.is_fresh) {
            admission.now = times.deadline.map(|deadline| deadline.start);
        }
        let has_limit = times.timeout.is_some()
            || times.deadline.is_some()
            || scope::read(|inherited| inherited.deadline.is_some());
        if has_limit {
            times.started = Some(admission.now());
        }
        admission.times = *times;
        admission.is_timed |= self.has_reset_after;
        Ok(())
    }

    #[inline]
    fn passes_down(&self) -> bool {
        let Times { deadline, timeout, turn, .. } = self.times;
        deadline.is_some() || turn != Turn::First && timeout.is_some()
    }

    #[inline(always)]
    fn pass_down(&self, inherited: &mut Inherited) {
        if self.times.timeout.is_some() {
            inherited.cutoff = self.times.strict_deadline_under(inherited);
        }
        inherited.deadline = sooner(inherited.deadline, self.times.deadline);
    }

    #[inline]
    fn poll_cutoff(&mut self, grace: &mut Grace, cx: &mut Context<'_>) -> Poll<Interruption> {
        match self.times.timeout {
            Some(timeout) => self.poll_timeout(timeout, grace, cx),
            None => Poll::Pending,
        }
    }

    /// In a stream, the timeout bounds each silence.
    #[inline]
    fn reach(&mut self, milestone: Milestone) {
        self.times.started = None;
        self.times.has_source |= milestone == Milestone::Opened;
    }

    fn restart(&mut self) {
        *self = self.another();
    }

    #[inline]
    fn describe<'a>(&'a self, overview: &mut Overview<'a>) {
        overview.times = &self.times;
    }

    fn another(&self) -> Self {
        let times = Times { deadline: self.times.deadline, ..Times::UNLIMITED };
        Self { times, alarm: Alarm::Unset, is_fresh: false, ..*self }
    }
}
