//! What the hedged calls of one name share: the cap on hedges, and the times of recent attempts.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::policy::nanos;
use crate::sync::{ByName, lock};
use crate::time::per_sandbox;

/// The bucket counts in millionths.
const ONE_HEDGE: u32 = 1_000_000;
const FULL: u32 = 10 * ONE_HEDGE;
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
}

impl Hedging {
    pub(crate) fn named(name: &str) -> Arc<Self> {
        static ALL: ByName<Arc<Hedging>> = ByName::new();
        let create = || Arc::new(Self { bucket: AtomicU32::new(FULL), samples: Mutex::default() });
        per_sandbox(&ALL, |table| table.get_or_create(name, create))
    }

    /// While the bucket is full, this writes nothing.
    pub(crate) fn earn(&self, hedges: f64) {
        let earned = (hedges * f64::from(ONE_HEDGE)).round() as u32;
        let _ = self.bucket.fetch_update(Relaxed, Relaxed, |held| (held < FULL).then(|| (held + earned).min(FULL)));
    }

    pub(crate) fn spend(&self) -> bool {
        self.bucket.fetch_update(Relaxed, Relaxed, |held| held.checked_sub(ONE_HEDGE)).is_ok()
    }

    pub(crate) fn add_sample(&self, time: Duration) {
        let (samples, time) = (&mut *lock(&self.samples), nanos(time));
        samples.times.reserve_exact(MOST_SAMPLES - samples.times.len());
        match samples.times.get_mut((samples.count % MOST_SAMPLES as u64) as usize) {
            Some(oldest) => *oldest = time,
            None => samples.times.push(time),
        }
        samples.count += 1;
    }

    pub(crate) fn quantile(&self, quantile: f64) -> Option<Duration> {
        let samples = &mut *lock(&self.samples);
        let is_fresh = |(known, _, at): &(f64, _, u64)| *known == quantile && samples.count - at < RECOMPUTE_EVERY;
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
    Duration::from_nanos(*copy.select_nth_unstable(((times.len() as f64 * quantile) as usize).min(times.len() - 1)).1)
}
