//! The permits and the time of one attempt, in a call that has options. This is the only place where the guards meet.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::attempt::Attempt;
use super::lesson::Lesson;
use super::options::Nested;
use super::site::Site;
use super::{Options, Refusal};
use crate::scope::{self, Classes, Inherited};
use crate::error::{CircuitOpen, LastFailure, TimedOut};
use crate::guard::breaker::Permit;
use crate::guard::budget::Account;
use crate::guard::limiter::{self, Bounds, HeldPermit};
use crate::observe::guards::{BreakerState, WatchedBreaker};
use crate::policy::Reason;
use crate::settings::override_table;
use crate::time::clock::{self, Deadline, Moment, sooner};
use crate::time::timer::{self, Timer};

/// It only borrows from its call, so two can run at once. Dropping it abandons its permits.
pub(super) struct Guarded<'options> {
    pub(super) options: &'options Options,
    breaker_permit: Permit<'options>,
    pub(super) limiter_permit: Option<limiter::Permit<'options>>,
    /// Only known if something depends on it. In a stream, it is when the present silence began.
    pub(super) started: Option<Moment>,
    /// The clock's reading, if one was taken just now for the call's start.
    pub(super) now: Option<Moment>,
    /// The function's, or an override's.
    timeout: Option<Duration>,
    /// With the time that it is set for.
    alarm: Option<(Moment, Timer)>,
    /// Another timer has it polled then, so a later timeout needs none yet.
    pub(super) next_poll: Option<Moment>,
    /// After how long it was cut off.
    pub(super) timed_out: Option<Duration>,
    turn: Turn,
    is_poll: bool,
    /// Whether the attempt has opened the source of a stream.
    pub(super) has_source: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Turn {
    First,
    Retry,
    /// It neither probes nor waits, and pays its budget here.
    Hedge,
}

pub(super) enum Obstacle {
    Refused(Refusal),
    /// A hedge is skipped for this reason. Any other attempt is in the limiter's queue.
    NotFree(Reason),
}

impl<'options> Guarded<'options> {
    #[inline]
    pub(super) fn new(options: &'options Options) -> Self {
        Self {
            options,
            breaker_permit: Permit::default(),
            limiter_permit: None,
            started: None,
            now: None,
            timeout: None,
            alarm: None,
            next_poll: None,
            timed_out: None,
            turn: Turn::First,
            is_poll: false,
            has_source: false,
        }
    }

    /// The one admission. It is asked again after the queue, so what the breaker refuses holds no permit and pays no rate.
    #[inline(always)]
    pub(super) fn admit(&mut self, site: &'static Site, turn: Turn) -> Result<(), Obstacle> {
        let Options { breaker, budget, limiter, timeout, hedger, .. } = self.options;
        self.turn = turn;
        self.is_poll = site.is_poll;
        if timeout.is_some() {
            self.timeout = override_table::timeout_of(&site.function).or(*timeout);
        }
        if let Some(breaker) = breaker {
            if turn == Turn::Hedge && breaker.state() != BreakerState::Closed {
                return Err(Obstacle::NotFree(Reason::BreakerOpen));
            }
            if let Err(open) = breaker.admit(&mut self.breaker_permit) {
                return Err(self.turn_back(Obstacle::Refused(Refusal::Open(open))));
            }
        }
        if let Some(limiter) = limiter.as_ref().filter(|_| self.limiter_permit.is_none()) {
            self.ask_limiter(limiter, site, turn)?;
        }
        match (budget, turn) {
            (Some(budget), Turn::First) => budget.deposit(),
            (Some(budget), Turn::Hedge) if !budget.withdraw() => {
                return Err(self.turn_back(Obstacle::NotFree(Reason::Budget)));
            }
            _ => {}
        }
        let has_permit = breaker.is_some() || limiter.is_some();
        let has_deadline = || self.options.deadline.is_some() || scope::read(|inherited| inherited.deadline.is_some());
        if timeout.is_some() || hedger.is_some() || has_permit && has_deadline() {
            self.started = Some(self.now.take().unwrap_or_else(clock::now));
        }
        Ok(())
    }

    fn ask_limiter(
        &mut self,
        limiter: &'options limiter::KeyedLimiter,
        site: &Site,
        turn: Turn,
    ) -> Result<(), Obstacle> {
        let function = std::ptr::from_ref(site).addr();
        let policy = self.options.policy.as_ref().unwrap_or_else(|| site.policy());
        let (max_hint, clamps_long_hint) =
            (policy.longest_hint(), site.clamps_long_hint.unwrap_or(policy.is_forever()));
        let bounds = Bounds {
            deadline: self.soonest_deadline(),
            binding_deadline: self.deadline(),
            timeout: self.timeout,
            function,
            priority: self.options.priority.unwrap_or_else(|| scope::read(|inherited| inherited.priority)),
            is_retry: turn == Turn::Retry,
            is_hedge: turn == Turn::Hedge,
            max_hint,
            clamps_long_hint,
        };
        let permit = self.limiter_permit.insert(limiter.permit(bounds));
        let is_free =
            if turn == Turn::Hedge { Ok(permit.ask_if_free()) } else { permit.ask().map(|()| !permit.is_waiting()) };
        let obstacle = match is_free {
            Ok(true) => return Ok(()),
            Ok(false) => Obstacle::NotFree(Reason::Limited),
            Err(exceeded) => Obstacle::Refused(Refusal::Limited(exceeded)),
        };
        (self.breaker_permit, self.now) = (Permit::default(), None);
        Err(obstacle)
    }

    #[cold]
    fn turn_back(&mut self, obstacle: Obstacle) -> Obstacle {
        self.end(Lesson::UNUSED);
        (self.limiter_permit, self.now) = (None, None);
        obstacle
    }

    /// Its own call's, or that of one around it.
    #[inline]
    pub(super) fn soonest_deadline(&self) -> Option<Deadline> {
        sooner(self.options.deadline, scope::read(|inherited| inherited.deadline))
    }

    /// The deadline that shortens its `timeout`. Without a timeout, that only bounds its wait for a limiter.
    #[inline]
    fn deadline(&self) -> Option<Deadline> {
        if self.timeout.is_some() { self.strict_deadline() } else { self.soonest_deadline() }
    }

    /// A first attempt outlasts its callers' deadline, and each look of a poll outlasts the poll's own.
    #[inline]
    fn strict_deadline(&self) -> Option<Deadline> {
        sooner(self.own_strict_deadline(), scope::read(|inherited| self.strict_deadline_under(inherited)))
    }

    #[inline]
    fn strict_deadline_under(&self, inherited: &Inherited) -> Option<Deadline> {
        sooner(self.own_strict_deadline(), if self.turn == Turn::First { inherited.cutoff } else { inherited.deadline })
    }

    #[inline]
    fn own_strict_deadline(&self) -> Option<Deadline> {
        self.options.deadline.filter(|_| !self.is_poll)
    }

    #[inline]
    pub(super) fn attempt(&self, number: u32, site: &'static Site, classes: Classes) -> Attempt<'options> {
        let (mut deadline, strict) = (self.deadline(), self.strict_deadline());
        // It must not look as if an attempt that is meant to outlast a deadline had no time at all.
        if deadline != strict && deadline.is_some_and(|deadline| deadline.end <= clock::now()) {
            deadline = strict;
        }
        let deadline = deadline.map(|deadline| deadline.end);
        let charge = self.limiter_permit.as_ref().and_then(limiter::Permit::charge);
        Attempt { number, deadline, timeout: self.started.zip(self.timeout), charge, notes: &self.options.notes, classes, site }
    }

    /// Most attempts through a breaker pass nothing down to the calls inside.
    #[inline]
    pub(super) fn passes_down(&self) -> bool {
        self.options.passes_down || self.breaker_permit.is_probe() || self.turn != Turn::First && self.timeout.is_some()
    }

    #[inline]
    pub(super) fn add_to(&self, inherited: &mut Inherited, classes: Classes) {
        if self.timeout.is_some() {
            inherited.cutoff = self.strict_deadline_under(inherited);
        }
        inherited.deadline = sooner(inherited.deadline, self.options.deadline);
        inherited.priority = self.options.priority.unwrap_or(inherited.priority);
        inherited.runs_once |= self.options.nested == Some(Nested::Outer);
        if self.options.is_transaction {
            inherited.transaction = Some(classes);
        }
        if let Some(permit) = &self.limiter_permit {
            inherited.lend(permit.lent());
        }
        if let Some(probing) = self.breaker_permit.probing() {
            inherited.add_probe(probing);
        }
    }

    pub(super) fn poll_timeout(&mut self, cx: &mut Context<'_>) -> Poll<TimedOut> {
        let Some(timeout) = self.timeout else { return Poll::Pending };
        if let Some((attendance, started)) = self.options.attendance.as_ref().zip(self.started.as_mut()) {
            *started = started.plus(attendance.take_absence()).min(clock::now());
        }
        let started = *self.started.get_or_insert_with(clock::now);
        let started = self.options.notes.progress().map_or(started, |progress| progress.max(started));
        let own = started.plus(timeout);
        let cutoff = self.deadline().map_or(own, |deadline| deadline.end.min(own));
        // Once the alarm is set, the clock is asked first: an attempt that never lets its task rest would starve the timer.
        let is_new = self.alarm.is_none() && self.next_poll.is_none() && started < cutoff;
        if is_new || clock::now() < cutoff {
            if self.next_poll.is_some_and(|next_poll| next_poll < cutoff) {
                return Poll::Pending;
            }
            ready!(self.poll_alarm(cutoff, cx));
        }
        self.alarm = None;
        Poll::Ready(TimedOut { after: *self.timed_out.insert(cutoff.since(started)), last_failure: LastFailure::default() })
    }

    /// Progress moves the cutoff on, often with every item. The alarm only follows once it has gone off.
    fn poll_alarm(&mut self, cutoff: Moment, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            let (set_for, alarm) = self.alarm.get_or_insert_with(|| (cutoff, timer::alarm(cutoff)));
            ready!(alarm.as_mut().poll(cx));
            if *set_for >= cutoff {
                return Poll::Ready(());
            }
            self.alarm = None;
        }
    }

    #[inline(always)]
    pub(super) fn end(&mut self, lesson: Lesson) {
        // The breaker first, so that the waiter who gets the permit finds it open.
        self.breaker_permit.end(lesson.breaker);
        if let Some(permit) = &mut self.limiter_permit {
            if let Some(charge) = permit.charge().filter(|_| lesson.was_turned_away) {
                charge.give_back();
            }
            permit.end(lesson.limiter, lesson.pause);
        }
    }

    #[inline]
    pub(super) fn end_breaker_permit(&mut self) {
        self.breaker_permit.end(Lesson::SUCCESS.breaker);
    }

    pub(super) fn hold_permit(&mut self) -> Option<HeldPermit> {
        let held = self.limiter_permit.as_mut()?.succeed_and_hold();
        // One that is held can still be lent.
        self.limiter_permit.take_if(|_| held.is_none());
        held
    }

    pub(super) fn has_crowded_out(&self, refusal: &CircuitOpen) -> bool {
        self.breaker_permit.has_crowded_out(refusal)
    }

    pub(super) fn is_past_outside_deadline(&self) -> bool {
        // One that is cut off has either met the deadline that shortened its timeout, or has had all of that.
        let deadline = if self.timed_out.is_some() { self.deadline() } else { self.soonest_deadline() };
        deadline.is_some_and(|deadline| deadline.is_from_outside && clock::now() >= deadline.end)
    }

    /// Whether a deadline passed before it had run a tenth of what an attempt may normally take. That covers our
    /// `timeout`, that of a call inside, and a socket's that was set from `time_left`.
    pub(super) fn had_too_little_time(&self) -> bool {
        self.started.zip(self.deadline()).is_some_and(|(started, deadline)| {
            let now = clock::now();
            let normal = deadline.length().min(self.timeout.unwrap_or(Duration::MAX));
            now >= deadline.end && now.since(started) < normal / 10
        })
    }

    /// Asked last, so that only a retry that happens is paid for.
    pub(super) fn pay_for_retry(&self) -> bool {
        self.options.budget.as_ref().is_none_or(Account::withdraw)
    }
}
