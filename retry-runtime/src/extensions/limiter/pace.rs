//! When the next attempt may start: the rate that spaces them, and the pause.

use std::time::Duration;

use super::LimiterConfig;
use super::feedback::FIRST_LIMIT;
use crate::engine::time::clock::Moment;

/// So much of a timer's lateness is made up for, or its tick would cap every rate near 1,000 a
/// second.
const CATCH_UP: Duration = Duration::from_millis(if cfg!(windows) { 16 } else { 5 });
/// A timer that is later than this is not caught up with, and late starts may crowd together by
/// this much.
const LATEST: Duration = Duration::from_millis(20);
const LONGEST_SPREAD: Duration = Duration::from_secs(1);

pub(super) struct Pace {
    pub(super) paused_until: Moment,
    /// The length of a pause whose waiters have not begun to leave.
    pub(super) unspread_pause: Option<Duration>,
    spread: Option<Spread>,
    /// When the rate has paid off all: by the turns that were granted, and by the starts that
    /// followed them.
    paid: Moment,
    started: Moment,
    /// The same for the starts, if this process had the whole rate.
    paid_by_whole: Moment,
    /// The time in which the whole rates would have paid for what has started since this was last
    /// taken.
    pub(super) used: Duration,
    /// The latest permit that was charged, with the times before it.
    refund: (u64, Moment, Moment),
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
            let last_period = if now.since(self.period_ends) < period {
                self.this_period
            } else {
                Duration::ZERO
            };
            *self = Self {
                period_ends: now.plus(period),
                this_period: Duration::ZERO,
                last_period,
            };
        }
        self.this_period.max(self.last_period)
    }
}

/// Keeps the waiters of a pause from leaving in one instant.
struct Spread {
    next: Moment,
    gap: Duration,
    left: usize,
}

impl Pace {
    pub(super) fn new() -> Self {
        let never = Moment::LONG_AGO;
        Self {
            paused_until: never,
            unspread_pause: None,
            spread: None,
            paid: never,
            started: never,
            paid_by_whole: never,
            used: Duration::ZERO,
            refund: (0, never, never),
            due: None,
            lateness: Lateness {
                period_ends: never,
                this_period: Duration::ZERO,
                last_period: Duration::ZERO,
            },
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

    /// Whether no pause holds anyone back, or has yet to let its waiters go.
    pub(super) fn is_unpaused(&self, now: Moment) -> bool {
        self.pause_ends() <= now && self.unspread_pause.is_none()
    }

    fn pause_ends(&self) -> Moment {
        self.spread
            .as_ref()
            .map_or(self.paused_until, |spread| spread.next)
    }

    #[inline]
    pub(super) fn opens_at(&self, config: &LimiterConfig) -> Moment {
        if config.spacing().is_none() {
            return self.pause_ends();
        }
        self.pause_ends().max(
            self.paid
                .max(self.started.minus(LATEST))
                .minus(config.burst_time()),
        )
    }

    /// The soonest start for an attempt that has others ahead of it. A share grows with the demand,
    /// so this goes by the whole rate.
    pub(super) fn soonest(&self, ahead: usize, config: &LimiterConfig, now: Moment) -> Moment {
        let Some(rate) = config.spacing() else {
            return self.pause_ends();
        };
        let paid = self
            .paid
            .minus(self.paid.since(now).mul_f64(1.0 - rate.share()));
        let turn = if ahead == 0 {
            paid
        } else {
            paid.max(self.pause_ends())
                .plus(rate.whole().time_for(ahead as f64))
        };
        turn.minus(config.burst_time()).max(self.pause_ends())
    }

    /// Whether forgetting it would let nothing start sooner.
    pub(super) fn is_at_rest(&self, now: Moment, all_paused_until: Moment) -> bool {
        self.paused_until.max(self.paid) <= now.max(all_paused_until)
    }

    /// How long another process would have to wait for a turn.
    pub(super) fn owed(&self, config: &LimiterConfig, now: Moment) -> Duration {
        self.paid_by_whole.minus(config.burst_time()).since(now)
    }

    pub(super) fn wait_until(&mut self, opening: Moment) {
        self.due = Some(opening);
    }

    /// Once a pause is over, and if neither a rate nor a tight limit holds its waiters back, they
    /// get a tenth of its length to leave in.
    pub(super) fn spread(
        &mut self,
        waiting: usize,
        free: usize,
        config: &LimiterConfig,
        now: Moment,
    ) {
        let Some(pause) = self.unspread_pause.take_if(|_| now >= self.paused_until) else {
            return;
        };
        let left = waiting.min(free);
        if config.spacing().is_none() && free > FIRST_LIMIT && left > 1 {
            self.spread = Some(Spread {
                next: now,
                gap: (pause / 10).min(LONGEST_SPREAD).div_f64(left as f64),
                left,
            });
        }
    }

    #[inline]
    pub(super) fn charge(&mut self, permit: u64, config: &LimiterConfig, now: Moment) {
        if let Some(spread) = &mut self.spread {
            (spread.next, spread.left) = (spread.next.plus(spread.gap), spread.left - 1);
            self.spread.take_if(|spread| spread.left == 0);
        }
        let Some(rate) = config.spacing() else { return };
        let late = self
            .due
            .map(|due| now.since(due.max(self.opens_at(config))))
            .filter(|late| *late <= LATEST);
        let turn = now.minus(late.unwrap_or_default().min(CATCH_UP));
        (self.due, self.refund) = (late.and(self.due), (permit, self.paid, self.started));
        let stretch = (1.1
            * self
                .lateness
                .worst(rate.per, now)
                .div_duration_f64(rate.per))
        .min(0.1);
        self.paid = self.paid.max(turn).plus(rate.time_for(1.0 + stretch));
    }

    /// When the actual starts have been paid for. They crowd together if waiters are polled long
    /// after their turns.
    fn uncrowded_at(&self, config: &LimiterConfig) -> Moment {
        self.started.minus(config.burst_time())
    }

    pub(super) fn still_allows(&self, config: &LimiterConfig, now: Moment) -> bool {
        self.paused_until <= now && self.uncrowded_at(config).minus(LATEST) <= now
    }

    #[inline]
    pub(super) fn start(&mut self, cost: u64, config: &LimiterConfig, now: Moment) {
        if !config.has_rate() {
            return;
        }
        let turn = config
            .spacing()
            .map_or(Duration::ZERO, |rate| rate.whole().time_for(1.0));
        let by_cost = config
            .cost_rates
            .shortest()
            .map(|rate| rate.whole().time_for(cost.min(rate.units) as f64));
        self.used = self
            .used
            .saturating_add(turn.max(by_cost.unwrap_or_default()));
        let Some(rate) = config.spacing() else { return };
        let (late, own_turn) = (self.uncrowded_at(config).since(now), rate.time_for(1.0));
        self.paid_by_whole = self.paid_by_whole.max(now).plus(turn);
        self.started = self.started.max(now).plus(own_turn);
        if late > own_turn {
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
        let convert = |paid: Moment| match old.spacing().zip(new.spacing()) {
            Some((old, new)) if old == new || paid <= now => paid,
            Some((old_rate, new_rate)) => {
                let ahead = paid.since(now).min(old.burst_time());
                let owed = new_rate.time_for(old_rate.units_in(paid.since(now) - ahead));
                now.plus(new_rate.whole().time_for(old_rate.whole().units_in(ahead)))
                    .plus(owed)
            }
            None => Moment::LONG_AGO,
        };
        (self.paid, self.started) = (convert(self.paid), convert(self.started));
        self.paid_by_whole = self.paid_by_whole.min(self.started);
        (self.refund.0, self.due) = (0, self.due.min(Some(now)));
    }
}
