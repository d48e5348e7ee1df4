//! What the hedged calls of one name share: the cap on hedges, and the times of recent attempts.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::rest::Rest;
use crate::engine::policy::nanos;
use crate::engine::sync::{ByName, lock};
use crate::engine::time::simulation::with_table;

/// The bucket counts in millionths.
const ONE_HEDGE: u32 = 1_000_000;
const FULL: u32 = 10 * ONE_HEDGE;
/// The second bucket counts work, in mean attempts. It is deep, so that one hedge that stalls does
/// not stop the next.
const MOST_WORK: f64 = 200.0;
const FEWEST_SAMPLES: usize = 100;
const MOST_SAMPLES: usize = 1_000;
const RECOMPUTE_EVERY: u64 = 25;

pub(crate) struct Hedging {
    bucket: AtomicU32,
    samples: Mutex<Samples>,
}

#[derive(Default)]
struct Samples {
    /// A ring, in nanoseconds.
    times: Vec<u64>,
    count: u64,
    /// A quantile, its value, and `count` at the time.
    computed: Option<(f64, Duration, u64)>,
    /// Of attempts, in seconds, and the share of hedges that lost.
    mean: f64,
    losses: f64,
    /// The work that hedges have added beyond their allowance.
    debt: f64,
    rest: Rest,
}

impl Hedging {
    pub(crate) fn named(name: &str) -> Arc<Self> {
        static ALL: ByName<Arc<Hedging>> = ByName::new();
        let create = || {
            Arc::new(Self {
                bucket: AtomicU32::new(FULL),
                samples: Mutex::default(),
            })
        };
        with_table(&ALL, |table| table.get_or_create(name, create))
    }

    /// While the bucket is full, this writes nothing.
    pub(crate) fn earn(&self, hedges: f64) {
        let earned = (hedges * f64::from(ONE_HEDGE)).round() as u32;
        let _ = self.bucket.fetch_update(Relaxed, Relaxed, |held| {
            (held < FULL).then(|| (held + earned).min(FULL))
        });
    }

    /// Takes one hedge from the allowance. `Err` is the log's reason.
    pub(crate) fn spend(&self) -> Result<(), &'static str> {
        let samples = lock(&self.samples);
        if !samples.rest.is_over() {
            return Err("resting");
        }
        let take_one = |held: u32| held.checked_sub(ONE_HEDGE);
        let is_granted = samples.debt < MOST_WORK
            && self.bucket.fetch_update(Relaxed, Relaxed, take_one).is_ok();
        if is_granted { Ok(()) } else { Err("cap") }
    }

    pub(crate) fn note_overload(&self) {
        lock(&self.samples).rest.note_overload();
    }

    /// Where hedges seldom win, the service is queueing them, and works on for longer than they
    /// were seen to run.
    pub(crate) fn charge(&self, time: Duration, has_won: bool) {
        let samples = &mut *lock(&self.samples);
        if has_won {
            samples.rest.note_win();
        } else {
            samples.rest.note_loss();
        }
        samples.losses += (f64::from(!has_won) - samples.losses) / 8.0;
        let attempts = (time.as_secs_f64() / samples.mean.max(1e-6)).clamp(1.0, MOST_WORK / 4.0);
        samples.debt += attempts * (0.25 / (1.0 - samples.losses)).clamp(1.0, 20.0);
    }

    /// Each attempt pays off this `share` of its own work.
    pub(crate) fn add_sample(&self, time: Duration, share: f64) {
        let samples = &mut *lock(&self.samples);
        samples.mean += (time.as_secs_f64() - samples.mean)
            / (samples.count + 1).min(MOST_SAMPLES as u64) as f64;
        samples.debt = (samples.debt - share).max(0.0);
        samples.rest.count_attempt();
        let time = nanos(time);
        samples
            .times
            .reserve_exact(MOST_SAMPLES - samples.times.len());
        match samples
            .times
            .get_mut((samples.count % MOST_SAMPLES as u64) as usize)
        {
            Some(oldest) => *oldest = time,
            None => samples.times.push(time),
        }
        samples.count += 1;
    }

    pub(crate) fn quantile(&self, quantile: f64) -> Option<Duration> {
        let samples = &mut *lock(&self.samples);
        let is_fresh = |(known, _, at): &(f64, _, u64)| {
            *known == quantile && samples.count - at < RECOMPUTE_EVERY
        };
        if samples.computed.filter(is_fresh).is_none() && samples.times.len() >= FEWEST_SAMPLES {
            samples.computed = Some((quantile, rank(&samples.times, quantile), samples.count));
        }
        samples.computed.map(|(_, value, _)| value)
    }
}

/// Apart, so that its copy is only on the stack while it is needed.
#[inline(never)]
fn rank(times: &[u64], quantile: f64) -> Duration {
    let mut copy = [0; MOST_SAMPLES];
    let copy = &mut copy[..times.len()];
    copy.copy_from_slice(times);
    Duration::from_nanos(
        *copy
            .select_nth_unstable(((times.len() as f64 * quantile) as usize).min(times.len() - 1))
            .1,
    )
}
