//! The transitions of one circuit: a breaker has one of its own, and one for each key.
//!
//! | from | on | to |
//! |---|---|---|
//! | closed | enough failures in a row, or too high a rate | open |
//! | open | an attempt after the cooldown | half-open |
//! | half-open | a failed probe | open |
//! | half-open | enough good probes | closed |

use std::time::Duration;

use super::BreakerConfig;
use crate::events::guards::BreakerState;
use crate::guards::window::{self, Slice, Tally};
use crate::platform::clock::Moment;

/// What a transition needs from the breaker around it.
pub(super) struct Context<'a> {
    pub(super) config: &'a BreakerConfig,
    pub(super) now: Moment,
    pub(super) last_id: &'a mut u64,
}

impl Context<'_> {
    /// Unique within the breaker, so that a key that is evicted and comes back cannot match an old permit.
    fn new_id(&mut self) -> u64 {
        *self.last_id += 1;
        *self.last_id
    }
}

pub(super) struct Circuit {
    /// Changes with every transition, which is how a stale result is recognized.
    pub(super) generation: u64,
    phase: Phase,
}

enum Phase {
    Closed(Closed),
    Open(Open),
    HalfOpen(HalfOpen),
}

#[derive(Default)]
struct Closed {
    failures_in_a_row: u32,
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

struct HalfOpen {
    failed_probes: u32,
    successes: u32,
    /// Each probe in flight with its start, oldest first.
    probes: Vec<(u64, Moment)>,
}

impl Circuit {
    pub(super) fn closed(cx: &mut Context<'_>) -> Self {
        Self::entering(Phase::Closed(Closed::default()), cx)
    }

    pub(super) fn opened(failed_probes: u32, cx: &mut Context<'_>) -> Self {
        Self::entering(Phase::Open(Open { since: cx.now, failed_probes }), cx)
    }

    fn entering(phase: Phase, cx: &mut Context<'_>) -> Self {
        Self { generation: cx.new_id(), phase }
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
        matches!(self.phase, Phase::Closed(Closed { failures_in_a_row: 0, .. }))
    }

    /// Admits an attempt, as the probe of this id or as none, or says how soon one may be.
    pub(super) fn admit(&mut self, cx: &mut Context<'_>) -> Result<Option<u64>, Duration> {
        if let Phase::Open(open) = &self.phase {
            let time_left = open.time_left(cx.config, cx.now);
            if !time_left.is_zero() {
                return Err(time_left);
            }
            let half_open = HalfOpen { failed_probes: open.failed_probes, successes: 0, probes: Vec::new() };
            *self = Self::entering(Phase::HalfOpen(half_open), cx);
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
                if closed.trips(failed, cx) {
                    *self = Self::opened(0, cx);
                }
            }
            Phase::HalfOpen(half_open) if failed => *self = Self::opened(half_open.failed_probes.saturating_add(1), cx),
            Phase::HalfOpen(half_open) => {
                half_open.successes += 1;
                if half_open.successes >= cx.config.successes {
                    *self = Self::closed(cx);
                }
            }
            Phase::Open(_) => {}
        }
    }

    pub(super) fn release(&mut self, probe: Option<u64>) {
        if let Phase::HalfOpen(half_open) = &mut self.phase {
            half_open.probes.retain(|(id, _)| Some(*id) != probe);
        }
    }
}

impl Closed {
    fn trips(&mut self, failed: bool, cx: &Context<'_>) -> bool {
        self.failures_in_a_row = if failed { self.failures_in_a_row.saturating_add(1) } else { 0 };
        let too_many = cx.config.failures_in_a_row().is_some_and(|limit| self.failures_in_a_row >= limit);
        too_many || cx.config.rate_millionths.is_some_and(|limit| self.rate_reaches(limit, failed, cx))
    }

    fn rate_reaches(&mut self, millionths: u32, failed: bool, cx: &Context<'_>) -> bool {
        let rate = self.rate.get_or_insert_default();
        let slice = Slice::at(cx.now, Slice::width(cx.config.window));
        rate.attempts.add(slice, 1);
        if failed {
            rate.failures.add(slice, 1);
        }
        let attempts = rate.attempts.sum(slice);
        attempts >= cx.config.min_calls.into() && window::reaches(rate.failures.sum(slice), attempts, millionths)
    }
}

impl Open {
    fn time_left(&self, config: &BreakerConfig, now: Moment) -> Duration {
        config.cooldown_after(self.failed_probes).saturating_sub(now.since(self.since))
    }
}

impl HalfOpen {
    fn take_slot(&mut self, cx: &mut Context<'_>) -> Result<u64, Duration> {
        // A probe that hangs gives up its slot after a cooldown.
        let (patience, now) = (cx.config.cooldown_after(self.failed_probes), cx.now);
        self.probes.retain(|(_, started)| now.since(*started) < patience);
        if let Some((_, oldest)) = self.probes.first().filter(|_| self.probes.len() >= cx.config.probes as usize) {
            return Err(patience.saturating_sub(now.since(*oldest)));
        }
        let probe = cx.new_id();
        self.probes.push((probe, now));
        Ok(probe)
    }
}
