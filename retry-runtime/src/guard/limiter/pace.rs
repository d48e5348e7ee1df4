//! When the next attempt may start: the rates, and the pause.

use std::time::Duration;

use super::LimiterConfig;
use super::adaptive::FIRST_LIMIT;
use super::config::Rate;
use crate::time::clock::Moment;

/// So much of a timer's lateness is made up for, or its tick would cap every rate near 1,000 a second.
const CATCH_UP: Duration = Duration::from_millis(if cfg!(windows) { 16 } else { 5 });
/// A timer that is later than this is not caught up with, and late starts may crowd together by this much.
const LATEST: Duration = Duration::from_millis(20);
const LONGEST_SPREAD: Duration = Duration::from_secs(1);

pub(super) struct Pace {
    pub(super) paused_until: Moment,
    /// The length of a pause whose waiters have not begun to leave.
    pub(super) unspread_pause: Option<Duration>,
    spread: Option<Spread>,
    /// By the turns that were granted, and by the starts that followed them.
    paid: Paid,
    started: Paid,
    /// The time in which the whole rates would have paid for all that has started.
    pub(super) used: Duration,
    /// The latest permit that was charged, with the times before it.
    refund: (u64, Paid, Paid),
    /// The end of the latest wait for a time.
    due: Option<Moment>,
    lateness: Lateness,
}

/// Late starts come close together, so for a period after them the rest are as much further apart.
struct Lateness {
    period_ends: Moment,
    this_period: Duration,
    last_period: Duration,
}

impl Lateness {
    fn worst(&mut self, period: Duration, now: Moment) -> Duration {
        if now >= self.period_ends {
            let last_period = if now.since(self.period_ends) < period { self.this_period } else { Duration::ZERO };
            *self = Self { period_ends: now.plus(period), this_period: Duration::ZERO, last_period };
        }
        self.this_period.max(self.last_period)
    }
}

/// When each rate has paid off all that has started.
#[derive(Clone, Copy)]
struct Paid {
    attempts: Moment,
    costs: Moment,
}

/// Keeps the waiters of a pause from leaving in one instant.
struct Spread {
    next: Moment,
    gap: Duration,
    left: usize,
}

impl Pace {
    pub(super) fn new() -> Self {
        let (paid, never) = (Paid { attempts: Moment::LONG_AGO, costs: Moment::LONG_AGO }, Moment::LONG_AGO);
        let refund = (0, paid, paid);
        Self {
            paused_until: never,
            unspread_pause: None,
            spread: None,
            paid,
            started: paid,
            used: Duration::ZERO,
            refund,
            due: None,
            lateness: Lateness { period_ends: never, this_period: Duration::ZERO, last_period: Duration::ZERO },
        }
    }

    /// Says whether this is news, and not one of the many answers that ask for the same pause.
    pub(super) fn pause(&mut self, length: Duration, now: Moment) -> bool {
        let added = now.plus(length).since(self.paused_until.max(now));
        if !added.is_zero() {
            self.paused_until = now.plus(length);
            (self.unspread_pause, self.spread) = (self.unspread_pause.max(Some(length)), None);
        }
        added > length / 2
    }

    pub(super) fn opens_at(&self, config: &LimiterConfig) -> Moment {
        if !config.has_rate() && self.spread.is_none() { self.paused_until } else { self.opens_after(0, 0, config) }
    }

    /// The soonest start for an attempt that has others ahead of it, with this sum of costs.
    pub(super) fn opens_after(&self, ahead: usize, their_cost: u128, config: &LimiterConfig) -> Moment {
        let free = self.spread.as_ref().map_or(self.paused_until, |spread| spread.next);
        let by_rate = config.rate.map(|rate| {
            let burst = rate.whole().time_for(f64::from(config.burst - 1));
            if ahead == 0 {
                return self.paid.attempts.minus(burst);
            }
            self.paid.attempts.max(free).plus(rate.time_for(ahead as f64)).minus(burst)
        });
        let by_cost = config.cost_rate.map(|rate| self.paid.costs.max(free).plus(rate.time_for(their_cost as f64)));
        by_rate.max(by_cost).map_or(free, |paid| paid.max(free).max(self.uncrowded_at(config).minus(LATEST)))
    }

    /// Whether forgetting it would let nothing start sooner.
    pub(super) fn is_at_rest(&self, now: Moment, all_paused_until: Moment) -> bool {
        self.paused_until.max(self.paid.attempts).max(self.paid.costs) <= now.max(all_paused_until)
    }

    pub(super) fn wait_until(&mut self, opening: Moment) {
        self.due = Some(opening);
    }

    /// Once a pause is over, and if neither a rate nor a tight limit holds its waiters back, they get a tenth of its
    /// length to leave in.
    pub(super) fn spread(&mut self, waiting: usize, free: usize, config: &LimiterConfig, now: Moment) {
        let Some(pause) = self.unspread_pause.take_if(|_| now >= self.paused_until) else { return };
        let left = waiting.min(free);
        if !config.has_rate() && free > FIRST_LIMIT && left > 1 {
            self.spread = Some(Spread { next: now, gap: (pause / 10).min(LONGEST_SPREAD).div_f64(left as f64), left });
        }
    }

    pub(super) fn charge(&mut self, permit: u64, cost: u64, config: &LimiterConfig, now: Moment) {
        if let Some(spread) = &mut self.spread {
            (spread.next, spread.left) = (spread.next.plus(spread.gap), spread.left - 1);
            self.spread.take_if(|spread| spread.left == 0);
        }
        if !config.has_rate() {
            return;
        }
        let late = self.due.map(|due| now.since(due.max(self.opens_at(config)))).filter(|late| *late <= LATEST);
        let turn = now.minus(late.unwrap_or_default().min(CATCH_UP));
        (self.due, self.refund) = (late.and(self.due), (permit, self.paid, self.started));
        if let Some(rate) = config.rate {
            let stretch = (1.1 * self.lateness.worst(rate.per, now).div_duration_f64(rate.per)).min(0.1);
            self.paid.attempts = self.paid.attempts.max(turn).plus(rate.time_for(1.0 + stretch));
        }
        if let Some(rate) = config.cost_rate {
            self.paid.costs = self.paid.costs.max(turn).plus(rate.time_for(cost as f64));
        }
    }

    /// When the actual starts have been paid for. They crowd together if waiters are polled long after their turns.
    fn uncrowded_at(&self, config: &LimiterConfig) -> Moment {
        let burst = config.rate.map_or(Duration::ZERO, |rate| rate.whole().time_for(f64::from(config.burst - 1)));
        self.started.attempts.minus(burst).max(self.started.costs)
    }

    pub(super) fn still_allows(&self, config: &LimiterConfig, now: Moment) -> bool {
        self.paused_until <= now && (!config.has_rate() || self.uncrowded_at(config).minus(LATEST) <= now)
    }

    pub(super) fn start(&mut self, cost: u64, config: &LimiterConfig, now: Moment) {
        if !config.has_rate() {
            return;
        }
        let time_for = |rate: Option<Rate>, units| rate.map(|rate| rate.whole().time_for(units));
        let used = time_for(config.rate, 1.0).max(time_for(config.cost_rate, cost as f64));
        self.used = self.used.saturating_add(used.unwrap_or_default());
        let late = self.uncrowded_at(config).since(now);
        let after = |paid: Moment, rate: Option<Rate>, units| {
            rate.map_or(paid, |rate| paid.max(now).plus(rate.time_for(units)))
        };
        let Paid { attempts, costs } = self.started;
        self.started =
            Paid { attempts: after(attempts, config.rate, 1.0), costs: after(costs, config.cost_rate, cost as f64) };
        if let Some(rate) = config.rate.filter(|rate| late > rate.time_for(1.0)) {
            self.lateness.worst(rate.per, now);
            self.lateness.this_period = self.lateness.this_period.max(late);
        }
    }

    /// For a permit that was never used. Once another has been charged, its turn has passed.
    pub(super) fn refund(&mut self, permit: u64) {
        if self.refund.0 == permit {
            (_, self.paid, self.started) = self.refund;
        }
    }

    /// What is still owed is paid off at the new rates.
    pub(super) fn configure(&mut self, old: &LimiterConfig, new: &LimiterConfig, now: Moment) {
        let convert = |paid: Moment, old: Option<Rate>, new: Option<Rate>, burst: u32| match old.zip(new) {
            Some((old, new)) if old == new || paid <= now => paid,
            Some((old, new)) => {
                // A share does not change the time for which a burst may run ahead.
                let ahead = paid.since(now).min(old.whole().time_for(f64::from(burst - 1)));
                let owed = new.time_for(old.units_in(paid.since(now) - ahead));
                now.plus(new.whole().time_for(old.whole().units_in(ahead))).plus(owed)
            }
            None => Moment::LONG_AGO,
        };
        for paid in [&mut self.paid, &mut self.started] {
            paid.attempts = convert(paid.attempts, old.rate, new.rate, old.burst);
            paid.costs = convert(paid.costs, old.cost_rate, new.cost_rate, 1);
        }
        (self.refund.0, self.due) = (0, self.due.min(Some(now)));
    }
}
