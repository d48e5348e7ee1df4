use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::snapshot::{FailedAttempt, FunctionStats};
use crate::engine::events::{ErrorInfo, Event, HedgeOutcome, Reason};
use crate::engine::sync::lock;
use crate::engine::time::host;

const FAILURES_KEPT: usize = 5;

/// The running figures of one function name. A first-try success touches two of them.
#[derive(Default)]
pub(crate) struct Counters {
    name: &'static str,
    by_reason: [AtomicU64; Reason::ALL.len()],
    /// Calls that a guard refused before any attempt. They are left out of the latencies.
    never_ran: AtomicU64,
    retries: AtomicU64,
    retried_calls: AtomicU64,
    recovered_calls: AtomicU64,
    hedges: [AtomicU64; 3],
    waited: TotalTime,
    time_without_retries: TotalTime,
    time_with_retries: TotalTime,
    recent_failures: Mutex<VecDeque<FailedAttempt>>,
}

impl Counters {
    pub(super) fn new(name: &'static str) -> Self {
        Self {
            name,
            ..Self::default()
        }
    }

    pub(super) fn record(&self, event: &Event) {
        match event {
            Event::Retry {
                attempt,
                wait,
                error: Some(error),
                ..
            } => self.remember(*attempt, Some(*wait), error),
            Event::End {
                reason,
                attempts,
                elapsed,
                waited,
                error,
                ..
            } => {
                self.by_reason[*reason as usize].fetch_add(1, Relaxed);
                match attempts {
                    0 => drop(self.never_ran.fetch_add(1, Relaxed)),
                    1 => self.time_without_retries.add(*elapsed),
                    _ => {
                        self.retries.fetch_add(u64::from(attempts - 1), Relaxed);
                        self.retried_calls.fetch_add(1, Relaxed);
                        self.recovered_calls
                            .fetch_add(u64::from(*reason == Reason::Success), Relaxed);
                        self.time_with_retries.add(*elapsed);
                    }
                }
                if !waited.is_zero() {
                    self.waited.add(*waited);
                }
                if let Some(error) = error {
                    self.remember(*attempts, None, error);
                }
            }
            Event::Hedge { outcome, .. } => {
                self.hedges[*outcome as usize].fetch_add(1, Relaxed);
            }
            _ => {}
        }
    }

    fn remember(&self, attempt: u32, wait: Option<Duration>, error: &ErrorInfo) {
        let failure = FailedAttempt {
            time: host::date(),
            attempt,
            wait,
            error: error.clone(),
        };
        let mut recent = lock(&self.recent_failures);
        if recent.len() == FAILURES_KEPT {
            recent.pop_front();
        }
        recent.push_back(failure);
    }

    #[inline]
    pub(super) fn read(&self) -> FunctionStats {
        let recovered = self.recovered_calls.load(Relaxed);
        let retried = self.retried_calls.load(Relaxed);
        let (mut failures, mut successes, mut calls) = (BTreeMap::new(), 0, 0);
        for &reason in &Reason::ALL {
            let count = self.by_reason[reason as usize].load(Relaxed);
            calls += count;
            if reason == Reason::Success {
                successes = count;
            } else if count > 0 {
                failures.insert(reason, count);
            }
        }
        let ran = calls.saturating_sub(self.never_ran.load(Relaxed));
        let hedges = |outcome: HedgeOutcome| self.hedges[outcome as usize].load(Relaxed);
        FunctionStats {
            name: self.name,
            calls,
            attempts: ran + self.retries.load(Relaxed),
            successes,
            failures,
            retried,
            recovered,
            retried_share: share(retried, calls),
            recovered_share: share(recovered, retried),
            hedges_won: hedges(HedgeOutcome::Won),
            hedges_lost: hedges(HedgeOutcome::Lost),
            hedges_skipped: hedges(HedgeOutcome::Skipped),
            waited: self.waited.mean_over(1).unwrap_or_default(),
            mean_latency_without_retries: self
                .time_without_retries
                .mean_over(ran.saturating_sub(retried)),
            mean_latency_with_retries: self.time_with_retries.mean_over(retried),
            recent_failures: lock(&self.recent_failures).iter().cloned().collect(),
        }
    }
}

fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// Nanoseconds, as the bits of an `f64`: 100,000 concurrent calls would overflow an integer in two
/// days.
#[derive(Default)]
struct TotalTime(AtomicU64);

impl TotalTime {
    fn add(&self, time: Duration) {
        let nanos = time.as_secs() as f64 * 1e9 + f64::from(time.subsec_nanos());
        let _ = self.0.fetch_update(Relaxed, Relaxed, |total| {
            Some((f64::from_bits(total) + nanos).to_bits())
        });
    }

    fn mean_over(&self, count: u64) -> Option<Duration> {
        let nanos =
            (count > 0).then(|| (f64::from_bits(self.0.load(Relaxed)) / count as f64) as u128)?;
        let seconds = u64::try_from(nanos / 1_000_000_000).unwrap_or(u64::MAX);
        Some(Duration::new(seconds, (nanos % 1_000_000_000) as u32))
    }
}
