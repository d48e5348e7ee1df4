//! The rates that do not space attempts: each counts what has started in its last period.

use std::collections::VecDeque;
use std::time::Duration;

use super::LimiterConfig;
use super::rate::Rate;
use crate::engine::time::clock::Moment;

/// Attempts within such a part of a period are kept as one, which bounds the memory.
const PARTS: u32 = 256;

#[derive(Default)]
pub(super) struct Quotas(Vec<Quota>);

#[derive(Clone)]
struct Quota {
    rate: Rate,
    /// Else each attempt counts as 1.
    counts_costs: bool,
    entries: VecDeque<Entry>,
    sum: u128,
}

/// It counts from its `last` attempt, so that none is forgotten early.
#[derive(Clone, Copy)]
struct Entry {
    first: Moment,
    last: Moment,
    amount: u128,
}

impl Quota {
    /// No cost counts for more than one period's worth.
    fn amount(&self, cost: u64) -> u128 {
        if self.counts_costs {
            cost.min(self.rate.units).into()
        } else {
            1
        }
    }

    /// What is above this process's share takes longer to pay off.
    fn end_of(entry: &Entry, rate: Rate) -> Moment {
        entry.last.plus(
            rate.per
                .max(rate.time_for(entry.amount.min(rate.units.into()) as f64)),
        )
    }

    fn fits_at(&self, amount: u128, rate: Rate) -> Moment {
        let (mut counted, mut time) = (self.sum, Moment::LONG_AGO);
        for entry in &self.entries {
            if counted == 0 || (counted + amount) as f64 <= rate.own_units() {
                break;
            }
            counted -= entry.amount;
            time = time.max(Self::end_of(entry, rate));
        }
        time
    }

    fn add(&mut self, amount: u128, now: Moment) {
        while let Some(entry) = self
            .entries
            .front()
            .filter(|entry| Self::end_of(entry, self.rate) <= now)
        {
            self.sum -= entry.amount;
            self.entries.pop_front();
        }
        self.sum += amount;
        match self
            .entries
            .back_mut()
            .filter(|entry| now.since(entry.first) < self.rate.per / PARTS)
        {
            Some(entry) => {
                *entry = Entry {
                    last: now,
                    amount: entry.amount + amount,
                    ..*entry
                }
            }
            None => self.entries.push_back(Entry {
                first: now,
                last: now,
                amount,
            }),
        }
    }

    fn correct(&mut self, charged_at: Moment, old: u128, new: u128, now: Moment) {
        let entry = self
            .entries
            .iter_mut()
            .rfind(|entry| entry.first <= charged_at);
        match entry.filter(|entry| Self::end_of(entry, self.rate) > now) {
            Some(entry) => {
                let amount = entry.amount.saturating_sub(old) + new;
                self.sum = self.sum - std::mem::replace(&mut entry.amount, amount) + amount;
            }
            None if new > old => self.add(new - old, now),
            None => {}
        }
    }

    fn still_counted(&self, now: Moment) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries
            .iter()
            .filter(move |entry| entry.amount > 0 && entry.last.plus(self.rate.per) > now)
    }
}

impl Quotas {
    /// What has been counted stays, also under another period.
    pub(super) fn configure(&mut self, config: &LimiterConfig) {
        let old = std::mem::take(&mut self.0);
        let of_attempts = config.rates.iter().skip(1).map(|rate| (rate, false));
        for (rate, counts_costs) in
            of_attempts.chain(config.cost_rates.iter().map(|rate| (rate, true)))
        {
            let alike = || {
                old.iter()
                    .filter(|quota| quota.counts_costs == counts_costs)
            };
            let heir = alike()
                .find(|quota| quota.rate.per >= rate.per)
                .or(alike().next_back());
            let (entries, sum) = heir
                .map(|quota| (quota.entries.clone(), quota.sum))
                .unwrap_or_default();
            self.0.push(Quota {
                rate,
                counts_costs,
                entries,
                sum,
            });
        }
    }

    #[inline]
    pub(super) fn opens_at(&self, cost: u64) -> Moment {
        self.0
            .iter()
            .map(|quota| quota.fits_at(quota.amount(cost), quota.rate))
            .max()
            .unwrap_or(Moment::LONG_AGO)
    }

    /// The soonest that it could be, with the whole rates. The costs of attempts that have not
    /// ended may yet be corrected down, so those ahead are left out, and all costs are if
    /// `any_runs`.
    pub(super) fn soonest(&self, ahead: usize, cost: u64, any_runs: bool, now: Moment) -> Moment {
        let of_one = |quota: &Quota| {
            let (rate, ahead) = (
                quota.rate.whole(),
                if quota.counts_costs { 0 } else { ahead as u64 },
            );
            let fits_at = quota.fits_at(quota.amount(cost) + u128::from(ahead % rate.units), rate);
            let periods = u32::try_from(ahead / rate.units).unwrap_or(u32::MAX);
            fits_at.max(now).plus(rate.per.saturating_mul(periods))
        };
        self.0
            .iter()
            .filter(|quota| !(quota.counts_costs && any_runs))
            .map(of_one)
            .max()
            .unwrap_or(Moment::LONG_AGO)
    }

    #[inline]
    pub(super) fn charge(&mut self, cost: u64, now: Moment) {
        self.0
            .iter_mut()
            .for_each(|quota| quota.add(quota.amount(cost), now));
    }

    /// For an attempt that never ran.
    pub(super) fn refund(&mut self, charged_at: Moment, cost: u64, now: Moment) {
        self.0
            .iter_mut()
            .for_each(|quota| quota.correct(charged_at, quota.amount(cost), 0, now));
    }

    pub(super) fn correct_cost(&mut self, charged_at: Moment, old: u64, new: u64, now: Moment) {
        self.0
            .iter_mut()
            .for_each(|quota| quota.correct(charged_at, quota.amount(old), quota.amount(new), now));
    }

    /// Of each whole quota, the share that is used up, and the time until all of that is free.
    pub(super) fn occupied(&self, now: Moment) -> impl Iterator<Item = (f64, Duration)> {
        self.0.iter().map(move |quota| {
            let sum = quota
                .still_counted(now)
                .map(|entry| entry.amount)
                .sum::<u128>();
            let ends = quota
                .still_counted(now)
                .next_back()
                .map_or(now, |entry| entry.last.plus(quota.rate.per));
            (
                (sum as f64 / quota.rate.units as f64).min(1.0),
                ends.since(now),
            )
        })
    }

    fn too_small_for(&self, cost: u64) -> impl Iterator<Item = &Quota> {
        self.0
            .iter()
            .filter(move |quota| quota.amount(cost) as f64 > quota.rate.own_units())
    }

    pub(super) fn exceeds_share(&self, cost: u64) -> bool {
        self.too_small_for(cost).next().is_some()
    }

    /// The share with which a cost that exceeds the present one could start at once, or 0.
    pub(super) fn share_needed(&self, cost: u64, now: Moment) -> f64 {
        let is_clear = self
            .too_small_for(cost)
            .all(|quota| quota.still_counted(now).next().is_none());
        let shares = self
            .too_small_for(cost)
            .map(|quota| quota.amount(cost) as f64 / quota.rate.units as f64);
        if is_clear {
            shares.fold(0.0, f64::max)
        } else {
            0.0
        }
    }
}
