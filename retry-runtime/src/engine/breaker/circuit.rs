//! The transitions of one circuit: a breaker has one of its own, and one for each key.
//!
//! | from | on | to |
//! |---|---|---|
//! | closed | enough failures in a row, or too high a rate | open |
//! | open, half-open | a false alarm or a late good probe, by the default rule | closed |
//! | open | an attempt after the cooldown | half-open |
//! | half-open | a failed probe | open |
//! | half-open | enough good probes | closed |

use std::num::NonZeroU32;
use std::time::Duration;

use super::BreakerConfig;
use super::flakiness::Flakiness;
use crate::engine::events::guards::BreakerState;
use crate::engine::time::clock::Moment;
use crate::engine::window::{self, Slice, Tally};

/// What a transition needs from the breaker around it.
pub(super) struct Context<'a> {
    pub(super) config: &'a BreakerConfig,
    pub(super) now: Moment,
    pub(super) last_id: &'a mut u64,
}

impl Context<'_> {
    /// Unique within the breaker, so that no other circuit matches a permit.
    pub(super) fn new_id(&mut self) -> u64 {
        *self.last_id += 1;
        *self.last_id
    }

    fn slice(&self) -> Slice {
        Slice::at(self.now, Slice::width(self.config.window))
    }
}

pub(super) struct Circuit {
    /// Changes with every transition, which is how a stale result is recognized.
    pub(super) generation: u64,
    phase: Phase,
    /// It outlasts an opening: a service that was flaky before an outage is likely to be so after
    /// it.
    flakiness: Option<Flakiness>,
    /// The run of failures that last opened it by the default rule.
    run: Option<Run>,
}

enum Phase {
    Closed(Closed),
    Open(Open),
    HalfOpen(HalfOpen),
}

#[derive(Default)]
struct Closed {
    failures_in_a_row: u32,
    /// When the first of them came.
    run_start: Option<Moment>,
    /// After a false alarm: from when, and for how long, failures may only have overtaken the
    /// successes.
    grace: Option<(Moment, Duration)>,
    rate: Option<Box<RateWindow>>,
}

#[derive(Default)]
struct RateWindow {
    attempts: Tally,
    failures: Tally,
}

struct Open {
    since: Moment,
    failed_probes: u32,
}

struct Run {
    generation: u64,
    start: Moment,
}

struct HalfOpen {
    failed_probes: u32,
    successes: u32,
    /// For the calls that probes make from other tasks.
    extra_slots: u32,
    /// Each probe in flight with its start, oldest first.
    probes: Vec<(NonZeroU32, Moment)>,
}

impl Circuit {
    pub(super) fn closed(generation: u64) -> Self {
        Self {
            generation,
            phase: Phase::Closed(Closed::default()),
            flakiness: None,
            run: None,
        }
    }

    pub(super) fn open(&mut self, failed_probes: u32, cx: &mut Context<'_>) {
        self.enter(
            Phase::Open(Open {
                since: cx.now,
                failed_probes,
            }),
            cx,
        );
    }

    fn enter(&mut self, phase: Phase, cx: &mut Context<'_>) {
        (self.generation, self.phase) = (cx.new_id(), phase);
    }

    /// The state as of the last transition.
    pub(super) fn recorded_state(&self) -> BreakerState {
        match self.phase {
            Phase::Closed(_) => BreakerState::Closed,
            Phase::Open(_) => BreakerState::Open,
            Phase::HalfOpen(_) => BreakerState::HalfOpen,
        }
    }

    /// The state that the next attempt would meet.
    pub(super) fn state(&self, config: &BreakerConfig, now: Moment) -> BreakerState {
        match &self.phase {
            Phase::Open(open) if open.time_left(config, now).is_zero() => BreakerState::HalfOpen,
            _ => self.recorded_state(),
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        matches!(self.phase, Phase::Closed(_))
    }

    pub(super) fn is_closed_without_failures(&self) -> bool {
        matches!(
            self.phase,
            Phase::Closed(Closed {
                failures_in_a_row: 0,
                ..
            })
        )
    }

    /// Whether it is closed, and no failure is on its way to opening it.
    pub(super) fn is_healthy(&self, cx: &Context<'_>) -> bool {
        let Phase::Closed(Closed {
            failures_in_a_row: 0,
            rate,
            ..
        }) = &self.phase
        else {
            return false;
        };
        rate.as_ref()
            .is_none_or(|rate| rate.failures.sum(cx.slice()) == 0)
    }

    pub(super) fn remembers_flakiness(&self) -> bool {
        self.flakiness.is_some()
    }

    /// Counts successes that ended no run of failures, towards forgetting a flaky spell.
    pub(super) fn add_successes(&mut self, successes: u64) {
        self.flakiness = self
            .flakiness
            .and_then(|known| known.with_successes(successes));
    }

    /// Admits an attempt, as the probe of this id or as none, or says how soon one may be.
    pub(super) fn admit(&mut self, cx: &mut Context<'_>) -> Result<Option<NonZeroU32>, Duration> {
        if let Phase::Open(open) = &self.phase {
            let time_left = open.time_left(cx.config, cx.now);
            if !time_left.is_zero() {
                return Err(time_left);
            }
            let half_open = HalfOpen {
                failed_probes: open.failed_probes,
                successes: 0,
                extra_slots: 0,
                probes: Vec::new(),
            };
            self.enter(Phase::HalfOpen(half_open), cx);
        }
        match &mut self.phase {
            Phase::HalfOpen(half_open) => half_open.take_slot(cx).map(Some),
            _ => Ok(None),
        }
    }

    /// Counts the result of an attempt that was admitted in this generation.
    pub(super) fn record(&mut self, failed: bool, cx: &mut Context<'_>) {
        match &mut self.phase {
            Phase::Closed(closed) => {
                if closed.trips(failed, &mut self.flakiness, cx) {
                    let start = closed.run_start.filter(|_| cx.config.has_default_rule());
                    self.run = start.map(|start| Run {
                        generation: self.generation,
                        start,
                    });
                    self.open(0, cx);
                }
            }
            &mut Phase::HalfOpen(HalfOpen { failed_probes, .. }) if failed => {
                self.open(failed_probes.saturating_add(1), cx)
            }
            Phase::HalfOpen(half_open) => {
                half_open.successes += 1;
                if half_open.successes >= cx.config.successes {
                    self.enter(Phase::Closed(Closed::default()), cx);
                }
            }
            Phase::Open(_) => {}
        }
    }

    /// Counts the stale success of an attempt that was admitted during a run of failures. Where
    /// failures come back sooner than successes, a busy service that is fine begins with such a run
    /// after every pause in its traffic.
    pub(super) fn record_late_success(&mut self, generation: u64, cx: &mut Context<'_>) {
        let is_tripped = !self.is_closed();
        if let Some(run) = self
            .run
            .take_if(|run| is_tripped && run.generation == generation)
        {
            let grace = (
                cx.now,
                cx.now
                    .since(run.start)
                    .saturating_mul(2)
                    .min(cx.config.long_cooldown()),
            );
            self.enter(
                Phase::Closed(Closed {
                    grace: Some(grace),
                    ..Closed::default()
                }),
                cx,
            );
        }
    }

    /// Counts the stale success of a probe, which the quick failure of another has overtaken.
    pub(super) fn record_late_probe(&mut self, generation: u64, cx: &mut Context<'_>) {
        let is_of_this_outage = |run: &Run| run.generation < generation;
        if cx.config.has_default_recovery()
            && !self.is_closed()
            && self.run.as_ref().is_some_and(is_of_this_outage)
        {
            self.enter(Phase::Closed(Closed::default()), cx);
        }
    }

    pub(super) fn add_probe_slot(&mut self) {
        if let Phase::HalfOpen(half_open) = &mut self.phase {
            half_open.extra_slots = (half_open.extra_slots + 1).min(BreakerConfig::MOST_PROBES);
        }
    }

    pub(super) fn release(&mut self, probe: Option<NonZeroU32>) {
        if let Phase::HalfOpen(half_open) = &mut self.phase {
            half_open.probes.retain(|(id, _)| Some(*id) != probe);
        }
    }
}

impl Closed {
    fn trips(&mut self, failed: bool, flakiness: &mut Option<Flakiness>, cx: &Context<'_>) -> bool {
        if failed
            && self
                .grace
                .is_some_and(|(since, length)| cx.now.age_of(since) < length)
        {
            return false;
        }
        let run = self.failures_in_a_row;
        self.run_start = failed.then(|| self.run_start.unwrap_or(cx.now));
        self.failures_in_a_row = if failed { run.saturating_add(1) } else { 0 };
        let known = flakiness
            .take()
            .filter(|known| cx.now.age_of(known.last_run) < cx.config.expiry());
        if cx.config.has_default_rule() {
            *flakiness = match (failed, run) {
                (true, _) => known,
                (false, 0) => known.and_then(|known| known.with_successes(1)),
                (false, _) => Some(Flakiness::with_run(known, run, cx.now)),
            };
            return Flakiness::is_outage(known, self.failures_in_a_row);
        }
        let too_many = cx
            .config
            .failures
            .is_some_and(|limit| self.failures_in_a_row >= limit);
        too_many
            || cx
                .config
                .rate_millionths
                .is_some_and(|limit| self.rate_reaches(limit, failed, cx))
    }

    fn rate_reaches(&mut self, millionths: u32, failed: bool, cx: &Context<'_>) -> bool {
        let rate = self.rate.get_or_insert_default();
        let slice = cx.slice();
        rate.attempts.add(slice, 1);
        if failed {
            rate.failures.add(slice, 1);
        }
        let attempts = rate.attempts.sum(slice);
        attempts >= u64::from(cx.config.min_calls)
            && window::reaches(rate.failures.sum(slice), attempts, millionths)
    }
}

impl Open {
    fn time_left(&self, config: &BreakerConfig, now: Moment) -> Duration {
        config
            .cooldown_after(self.failed_probes)
            .saturating_sub(now.age_of(self.since))
    }
}

impl HalfOpen {
    fn take_slot(&mut self, cx: &mut Context<'_>) -> Result<NonZeroU32, Duration> {
        let (patience, now) = (cx.config.patience_after(self.failed_probes), cx.now);
        self.probes
            .retain(|(_, started)| now.age_of(*started) < patience);
        let is_full = self.probes.len() >= (cx.config.probes + self.extra_slots) as usize;
        if let Some((_, oldest)) = self.probes.first().filter(|_| is_full) {
            return Err(patience.saturating_sub(now.since(*oldest)));
        }
        // Its number only has to differ from those of the other probes in flight.
        let probe = NonZeroU32::MIN.saturating_add((cx.new_id() % u64::from(u32::MAX)) as u32);
        self.probes.push((probe, now));
        Ok(probe)
    }
}
