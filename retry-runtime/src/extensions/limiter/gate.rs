//! The limit, the pace and the queue of one key.
//!
//! Whoever changes a gate also hands out what that has freed, so a newcomer never finds a permit
//! that a waiter could use. A gate has no timer of its own: when only time holds the queue, its
//! first and its last waiter set theirs. Two, since the owner of one may have stopped polling it.

use std::collections::HashMap;
use std::task::Waker;
use std::time::Duration;

use super::adaptive::Adaptive;
use super::config::LimiterConfig;
use super::feedback::{Bounds, Ended, Feedback, Stamp};
use super::latency::Latencies;
use super::pace::Pace;
use super::queue::{Place, Queue, Request, Waiter};
use super::quotas::Quotas;
use crate::engine::error::LimitCause;
use crate::engine::guard::WakeUp;
use crate::engine::time::clock::{Deadline, Moment, sooner};

/// After any trouble, so many attempts have to go well before a limiter is calm again.
const GOOD_ATTEMPTS_UNTIL_CALM: u32 = if cfg!(all(test, retry_loom)) { 1 } else { 64 };

pub(super) struct Context<'a> {
    pub(super) config: &'a LimiterConfig,
    pub(super) now: Moment,
    pub(super) not_before: NotBefore,
    pub(super) wakers: &'a mut Wakers,
}

/// When a fleet lets attempts start. These times may be brought forward, so they refuse nobody.
#[derive(Clone, Copy)]
pub(super) struct NotBefore {
    pub(super) all: Moment,
    /// For a cost that is greater than this process's share.
    pub(super) large: Moment,
}

/// A waker is someone else's code, so it is neither woken nor dropped until the lock is released.
#[derive(Default)]
pub(super) struct Wakers {
    pub(super) to_wake: Vec<Waker>,
    to_drop: Option<Waker>,
}

pub(super) struct Gate {
    pub(super) in_flight: usize,
    pub(super) adaptive: Adaptive,
    pub(super) pace: Pace,
    pub(super) quotas: Quotas,
    pub(super) queue: Queue,
    latencies: Latencies,
    newest_first_until: Moment,
    /// The longest wait of those whose drops have brought that about.
    longest_dropped: Duration,
    /// The end of a hint that was longer than the pause which it began.
    asked_until: Moment,
    /// Those that have left the queue and not yet been polled, by their permit.
    decided: HashMap<u64, Decision>,
    good_attempts_in_a_row: u32,
}

enum Decision {
    /// With the time, and the permit that it is borrowed from.
    Granted(Request, Moment, Option<u64>),
    Refused(Refusal),
}

/// With the time until it could have started, if that is known.
pub(super) type Refusal = (LimitCause, Option<Duration>);

#[derive(Clone, Copy)]
pub(super) enum Answer {
    Start(Started),
    Wait(WakeUp),
    Refused(Refusal),
}

#[derive(Clone, Copy)]
pub(super) struct Started {
    pub(super) time: Moment,
    /// Its time in the queue.
    pub(super) waited: Duration,
    pub(super) source: Option<u64>,
    cost: u64,
    stamp: Stamp,
}

impl Gate {
    pub(super) fn new(config: &LimiterConfig) -> Self {
        let mut quotas = Quotas::default();
        quotas.configure(config);
        Self {
            quotas,
            in_flight: 0,
            adaptive: Adaptive::new(config.range()),
            pace: Pace::new(),
            queue: Queue::default(),
            latencies: Latencies::new(),
            newest_first_until: Moment::LONG_AGO,
            longest_dropped: Duration::ZERO,
            asked_until: Moment::LONG_AGO,
            decided: HashMap::new(),
            good_attempts_in_a_row: 0,
        }
    }

    pub(super) fn is_in_use(&self) -> bool {
        self.in_flight > 0 || !self.queue.is_empty() || !self.decided.is_empty()
    }

    /// Whether admitting an attempt at a low load is only a matter of counting it.
    pub(super) fn is_calm(&self, now: Moment) -> bool {
        self.good_attempts_in_a_row >= GOOD_ATTEMPTS_UNTIL_CALM
            && self.queue.is_empty()
            && !self.queue.has_loans()
            && self.decided.is_empty()
            && !self.adaptive.is_lowered()
            && self.pace.is_unpaused(now)
    }

    /// Makes up the start of an attempt that was admitted without the lock, `later_starts` ago.
    pub(super) fn started_calmly(&self, time: Moment, later_starts: u64) -> Started {
        let stamp = self
            .adaptive
            .stamp_of_unseen_start(later_starts, self.in_flight);
        Started {
            time,
            waited: Duration::ZERO,
            source: None,
            cost: 0,
            stamp,
        }
    }

    fn free_permits(&self, now: Moment) -> usize {
        self.adaptive.free_permits(self.in_flight, now)
    }

    #[inline]
    fn opens_at(&self, cost: u64, cx: &Context<'_>) -> Moment {
        let opening = self
            .pace
            .opens_at(cx.config)
            .max(self.quotas.opens_at(cost))
            .max(cx.not_before.all);
        let waits_for_share = cx.not_before.large > cx.now && self.quotas.exceeds_share(cost);
        if waits_for_share {
            opening.max(cx.not_before.large)
        } else {
            opening
        }
    }

    fn soonest(&self, ahead: usize, cost: u64, cx: &Context<'_>) -> Moment {
        self.pace
            .soonest(ahead, cx.config, cx.now)
            .max(self.quotas.soonest(ahead, cost, self.in_flight > 0, cx.now))
    }

    pub(super) fn start_now(&mut self, request: &Request, cx: &mut Context<'_>) -> Option<Started> {
        self.hand_out(cx);
        let has_permit = self.free_permits(cx.now) > 0 || self.willing_lender(request).is_some();
        // Small costs would otherwise keep a large one waiting for ever.
        let is_next = self.queue.is_empty()
            || self
                .next_with_permit(cx.now)
                .is_none_or(|next| request.place < next);
        (has_permit && is_next && self.opens_at(request.cost, cx) <= cx.now).then(|| {
            let source = self.grant(request, cx);
            self.start(request, source, cx)
        })
    }

    /// For one that cannot start now. `Err` refuses it.
    pub(super) fn join(&mut self, request: Request, cx: &mut Context<'_>) -> Result<(), Refusal> {
        // Those ahead of a retry, or of a higher priority, are not counted.
        let last = self.queue.last();
        let soonest = self.soonest(
            if last < Some(request.place) {
                self.queue.len()
            } else {
                0
            },
            request.cost,
            cx,
        );
        if self
            .gives_up(&request, cx)
            .is_some_and(|time| is_hopeless(time, soonest, cx))
        {
            return Err(self.too_late(&request, soonest, cx));
        }
        if self.queue.len() >= cx.config.max_queue {
            let lower = last.filter(|last| last.rank > request.place.rank);
            let lower = lower.ok_or((LimitCause::FullQueue, time_until(soonest, cx)))?;
            self.decide(lower, cx, |_, _, _| {
                Decision::Refused((LimitCause::FullQueue, None))
            });
        }
        self.enqueue(request, cx);
        Ok(())
    }

    fn enqueue(&mut self, request: Request, cx: &Context<'_>) {
        self.good_attempts_in_a_row = 0;
        self.queue.insert(Waiter {
            request,
            gives_up: self.gives_up(&request, cx),
            waker: None,
            alarm: None,
            flag: None,
        });
    }

    /// Takes `waker` if the answer is to wait. `lender` is the permit around the waiter now.
    pub(super) fn poll(
        &mut self,
        place: Place,
        (lender, flag): (Option<u64>, Option<usize>),
        waker: &mut Option<Waker>,
        cx: &mut Context<'_>,
    ) -> Answer {
        cx.wakers.to_drop = self
            .queue
            .get_mut(place)
            .and_then(|waiter| waiter.waker.take());
        self.hand_out(cx);
        while let Some(decision) = self.take_decision(place) {
            let (request, source) = match decision {
                Decision::Refused(refusal) => return Answer::Refused(refusal),
                Decision::Granted(request, granted_at, source) => {
                    // The quotas count it from its real start.
                    self.quotas.refund(granted_at, request.cost, cx.now);
                    (request, source)
                }
            };
            let is_allowed = self.pace.still_allows(cx.config, cx.now)
                && self.quotas.opens_at(request.cost) <= cx.now;
            if is_allowed && self.has_time(&request, cx) {
                self.quotas.charge(request.cost, cx.now);
                return Answer::Start(self.start(&request, source, cx));
            }
            // Things have changed while it was waking up, so it is judged anew, at its old place.
            self.enqueue(Request { lender, ..request }, cx);
            self.take_back_unused(place.permit, source, cx);
        }
        let opening = self
            .timekeepers(cx)
            .filter(|(_, keepers)| keepers.contains(&place))
            .map(|(time, _)| time);
        let stuck_at = self
            .watchman()
            .filter(|(_, watchman)| *watchman == place)
            .map(|(time, _)| time);
        let reads_flag = flag.is_some_and(|flag| self.queue.watch(place, flag));
        let Some(waiter) = self.queue.get_mut(place) else {
            return Answer::Refused((LimitCause::FullQueue, None));
        };
        let until = sooner(opening.or(stuck_at), waiter.gives_up);
        (waiter.waker, waiter.alarm) = (waker.take(), until);
        opening.inspect(|opening| self.pace.wait_until(*opening));
        Answer::Wait(WakeUp {
            now: cx.now,
            at: until,
            is_for_time: opening.is_some(),
            reads_flag,
        })
    }

    /// For a waiter that was dropped or shut down. A permit that it was just granted passes on.
    pub(super) fn leave(&mut self, place: Place, cx: &mut Context<'_>) {
        cx.wakers.to_drop = self
            .queue
            .remove(place, &mut cx.wakers.to_wake)
            .and_then(|waiter| waiter.waker);
        match self.take_decision(place) {
            Some(Decision::Granted(request, granted_at, source)) => {
                self.quotas.refund(granted_at, request.cost, cx.now);
                self.take_back_unused(place.permit, source, cx);
            }
            _ => self.hand_out(cx),
        }
    }

    /// Under a caller's own timeout, the oldest waiters would each start just before they are
    /// dropped.
    pub(super) fn note_dropped(&mut self, waited: Duration, now: Moment) {
        self.adaptive.note_lost_waiter(now);
        self.longest_dropped = if now < self.newest_first_until {
            self.longest_dropped.max(waited)
        } else {
            waited
        };
        self.newest_first_until = self.newest_first_until.max(now.plus(waited));
    }

    /// Gives the pause that this has begun. It comes before the permit passes on, so that no waiter
    /// slips through.
    pub(super) fn learn(
        &mut self,
        permit: u64,
        started: Started,
        (feedback, hint): (Feedback, Option<Duration>),
        bounds: &Bounds,
        cx: &mut Context<'_>,
    ) -> Option<Duration> {
        let took = cx.now.since(started.time);
        match feedback {
            Feedback::Unused => {
                self.pace.refund(permit);
                self.quotas.refund(started.time, started.cost, cx.now);
            }
            Feedback::Succeeded => self.latencies.add(bounds, took, cx.now),
            // Without these, a service that has slowed down would never be seen to: all would be
            // admitted too late.
            Feedback::TimedOut | Feedback::CutShort => self.latencies.add(bounds, took * 2, cx.now),
            _ => {}
        }
        self.good_attempts_in_a_row = match feedback {
            Feedback::Succeeded | Feedback::RoomToSpare => {
                self.good_attempts_in_a_row.saturating_add(1)
            }
            Feedback::Unused | Feedback::Nothing | Feedback::Dropped => self.good_attempts_in_a_row,
            _ => 0,
        };
        let ended = Ended {
            stamp: started.stamp,
            feedback,
            hint,
            took,
            timeout: bounds.timeout,
            is_retry: bounds.is_retry,
            has_queued: !started.waited.is_zero(),
        };
        let begun = self.adaptive.record(&ended, self.in_flight, cx.now);
        // During a pause, any hint can make it longer.
        let asked = if self.pace.paused_until <= cx.now {
            begun
        } else {
            hint
        };
        let pause = asked
            .map(|asked| asked.min(bounds.max_hint))
            .filter(|pause| self.pace.pause(*pause, cx.now));
        if let Some(asked) = asked.filter(|asked| pause.is_some() && *asked > bounds.max_hint) {
            self.asked_until = cx.now.plus(asked);
            self.judge_waiters_anew(cx);
        }
        pause
    }

    pub(super) fn configure(&mut self, old: &LimiterConfig, cx: &mut Context<'_>) {
        self.adaptive.configure(cx.config.range());
        self.pace.configure(old, cx.config, cx.now);
        self.quotas.configure(cx.config);
        if old.queue_timeout != cx.config.queue_timeout {
            self.judge_waiters_anew(cx);
        }
        self.hand_out(cx);
    }

    fn judge_waiters_anew(&mut self, cx: &mut Context<'_>) {
        for place in self.queue.places() {
            let Some(mut waiter) = self.queue.remove(place, &mut cx.wakers.to_wake) else {
                continue;
            };
            waiter.gives_up = self.gives_up(&waiter.request, cx);
            cx.wakers.to_wake.extend(waiter.waker.take());
            self.queue.insert(waiter);
        }
    }

    /// Grants what can start, refuses what cannot in time, and sees to it that someone will ask
    /// again.
    #[inline]
    pub(super) fn hand_out(&mut self, cx: &mut Context<'_>) {
        if !self.queue.is_empty() || self.pace.unspread_pause.is_some() {
            self.hand_out_to_waiters(cx);
        }
    }

    #[inline(never)]
    fn hand_out_to_waiters(&mut self, cx: &mut Context<'_>) {
        self.pace.spread(
            self.queue.len(),
            self.free_permits(cx.now),
            cx.config,
            cx.now,
        );
        while let Some((place, _)) = self.next_turn(cx).filter(|(_, opening)| *opening <= cx.now) {
            self.decide(place, cx, |gate, request, cx| {
                match gate.has_time(&request, cx) {
                    true => Decision::Granted(request, cx.now, gate.grant(&request, cx)),
                    false => Decision::Refused((LimitCause::Deadline, None)),
                }
            });
        }
        let waiting = self.queue.len();
        while let Some((gives_up, place)) = self.queue.least_patient() {
            let soonest = self.soonest(0, self.queue.cost_of(place), cx);
            if !is_hopeless(gives_up, soonest, cx) {
                break;
            }
            self.decide(place, cx, |gate, request, cx| {
                Decision::Refused(gate.too_late(&request, soonest, cx))
            });
        }
        // A large cost that has left may have held up smaller ones.
        if self.queue.len() < waiting {
            self.adaptive.note_lost_waiter(cx.now);
            return self.hand_out(cx);
        }
        if let Some((opening, keepers)) = self.timekeepers(cx) {
            self.pace.wait_until(opening);
            for place in keepers {
                self.wake_by(opening, place, cx);
            }
        } else if let Some((stuck_at, place)) = self.watchman() {
            self.wake_by(stuck_at, place, cx);
        }
    }

    /// Has the waiter set its timer anew, if that would go off too late.
    fn wake_by(&mut self, time: Moment, place: Place, cx: &mut Context<'_>) {
        let waiter = self.queue.get_mut(place);
        let late = waiter.filter(|waiter| waiter.alarm.is_none_or(|alarm| alarm > time));
        cx.wakers
            .to_wake
            .extend(late.and_then(|waiter| waiter.waker.take()));
    }

    /// When the gate will be stuck, and who sets a timer for that. It is the last waiter, since the
    /// others may be the futures that its owner has stopped polling.
    fn watchman(&self) -> Option<(Moment, Place)> {
        self.adaptive
            .stuck_at(self.in_flight)
            .zip(self.queue.last())
    }

    fn decide(
        &mut self,
        place: Place,
        cx: &mut Context<'_>,
        decide: impl FnOnce(&mut Self, Request, &Context<'_>) -> Decision,
    ) {
        let Some(Waiter { request, waker, .. }) = self.queue.remove(place, &mut cx.wakers.to_wake)
        else {
            return;
        };
        let decision = decide(self, request, cx);
        self.decided.insert(place.permit, decision);
        cx.wakers.to_wake.extend(waker);
    }

    fn take_decision(&mut self, place: Place) -> Option<Decision> {
        let decision = self.decided.remove(&place.permit)?;
        // A whole queue may have been refused at once.
        if self.decided.is_empty() && self.decided.capacity() > 8 {
            self.decided = HashMap::new();
        }
        Some(decision)
    }

    pub(super) fn next_with_permit(&self, now: Moment) -> Option<Place> {
        let has_free_permit = self.free_permits(now) > 0;
        let oldest = self.queue.next(has_free_permit)?;
        // One that has outlasted those by far has no such timeout, and must not starve.
        let is_patient = || {
            self.queue
                .request(oldest)
                .is_some_and(|it| now.since(it.since) / 2 > self.longest_dropped)
        };
        let is_newest_first = now < self.newest_first_until && !is_patient();
        if !has_free_permit {
            Some(oldest)
        } else if is_newest_first {
            self.queue.newest_of_highest_priority()
        } else {
            self.better_probe_than(oldest).or(Some(oldest))
        }
    }

    /// Those that were waiting when the refusals began may all belong to one tenant, so only a call
    /// that has come since can show whether the service refuses everyone. And a retry makes a bad
    /// probe, since it has few attempts left.
    fn better_probe_than(&self, oldest: Place) -> Option<Place> {
        let in_doubt_since = self.adaptive.in_doubt_since()?;
        let newest = self
            .queue
            .request(self.queue.newest_of_highest_priority()?)?;
        let is_better =
            newest.since > in_doubt_since || self.queue.request(oldest)?.bounds.is_retry;
        (is_better && !newest.bounds.is_retry).then_some(newest.place)
    }

    fn next_turn(&self, cx: &Context<'_>) -> Option<(Place, Moment)> {
        self.next_with_permit(cx.now)
            .map(|place| (place, self.opens_at(self.queue.cost_of(place), cx)))
    }

    /// If only time holds the queue: until when, and who sets a timer for that.
    fn timekeepers(&self, cx: &Context<'_>) -> Option<(Moment, [Place; 2])> {
        let last = self.queue.last()?;
        let Some((_, opening)) = self.next_turn(cx) else {
            let next_probe = self.adaptive.next_probe(self.in_flight)?;
            return Some((next_probe, [self.queue.next(true)?, last]));
        };
        let first = self.queue.next(self.free_permits(cx.now) > 0)?;
        Some((opening, [first, last]))
    }

    fn willing_lender(&self, request: &Request) -> Option<u64> {
        request.lender.filter(|lender| self.queue.can_lend(*lender))
    }

    /// Gives the permit that this one is borrowed from.
    fn grant(&mut self, request: &Request, cx: &Context<'_>) -> Option<u64> {
        let source = self.willing_lender(request);
        match source {
            Some(lender) => self.queue.lend(lender),
            None => {
                self.adaptive
                    .grant(self.in_flight, request.bounds.timeout, cx.now);
                self.in_flight += 1;
            }
        }
        self.pace.charge(request.place.permit, cx.config, cx.now);
        self.quotas.charge(request.cost, cx.now);
        source
    }

    fn start(&mut self, request: &Request, source: Option<u64>, cx: &Context<'_>) -> Started {
        self.pace.start(request.cost, cx.config, cx.now);
        let stamp = self.adaptive.start(self.in_flight, cx.now);
        Started {
            time: cx.now,
            waited: cx.now.since(request.since),
            source,
            cost: request.cost,
            stamp,
        }
    }

    fn take_back_unused(&mut self, permit: u64, source: Option<u64>, cx: &mut Context<'_>) {
        self.pace.refund(permit);
        self.take_back(permit, source, cx);
    }

    pub(super) fn take_back(&mut self, permit: u64, source: Option<u64>, cx: &mut Context<'_>) {
        self.in_flight -= usize::from(self.queue.give_back(permit, source));
        self.hand_out(cx);
    }

    /// The last moment at which an attempt could be expected to finish before its deadline.
    fn last_start(
        &self,
        Request { bounds, since, .. }: &Request,
        cx: &Context<'_>,
    ) -> Option<Moment> {
        let to_meet = |deadline: Deadline| {
            deadline
                .end
                .minus(self.latencies.needed(bounds, deadline.length(), cx.now))
        };
        let last = to_meet(bounds.deadline?);
        match bounds
            .timeout
            .filter(|_| bounds.binding_deadline != bounds.deadline)
        {
            Some(timeout) => sooner(
                Some(last.max(since.plus(timeout))),
                bounds.binding_deadline.map(to_meet),
            ),
            None => Some(last),
        }
    }

    fn has_time(&self, request: &Request, cx: &Context<'_>) -> bool {
        self.last_start(request, cx)
            .is_none_or(|last| cx.now < last)
    }

    fn gives_up(&self, request: &Request, cx: &Context<'_>) -> Option<Moment> {
        let by_queue_timeout = cx
            .config
            .queue_timeout
            .map(|longest| request.since.plus(longest));
        let by_hint = self.is_paused_too_long(request, cx).then_some(cx.now);
        sooner(
            sooner(by_queue_timeout, by_hint),
            self.last_start(request, cx),
        )
    }

    fn is_paused_too_long(&self, Request { bounds, .. }: &Request, cx: &Context<'_>) -> bool {
        self.pace.paused_until > cx.now
            && self.asked_until.since(cx.now) > bounds.max_hint
            && !bounds.clamps_long_hint
    }

    fn too_late(&self, request: &Request, soonest_start: Moment, cx: &Context<'_>) -> Refusal {
        let has_run_out = |longest| is_hopeless(request.since.plus(longest), soonest_start, cx);
        let cause = match request.bounds.deadline {
            _ if cx.config.queue_timeout.is_some_and(has_run_out) => LimitCause::QueueTimeout,
            Some(_) if !self.is_paused_too_long(request, cx) => LimitCause::Deadline,
            _ => LimitCause::LongHint,
        };
        (cause, time_until(soonest_start, cx))
    }
}

fn is_hopeless(gives_up: Moment, soonest_start: Moment, cx: &Context<'_>) -> bool {
    gives_up <= cx.now || gives_up < soonest_start
}

fn time_until(soonest_start: Moment, cx: &Context<'_>) -> Option<Duration> {
    (soonest_start > cx.now).then(|| soonest_start.since(cx.now))
}
