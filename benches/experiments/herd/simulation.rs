//! Two simulations of clients that wait by a real `Policy`.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::Normal;
use retry_runtime::{Jitter, Policy};

pub const HERD: u64 = 1_000;
pub const SLOT: Duration = Duration::from_millis(50);
pub const SLOTS: usize = 80;

/// The retries that arrive in each slot, when the whole herd failed at time 0 and keeps failing.
pub fn arrivals(jitter: Jitter) -> [u32; SLOTS] {
    let policy = Policy::new()
        .max(3)
        .base(Duration::from_millis(500))
        .jitter(jitter);
    let mut slots = [0; SLOTS];
    for client in 0..HERD {
        let mut time = Duration::ZERO;
        for wait in policy.waits_with_seed(client) {
            time += wait;
            slots[time.div_duration_f64(SLOT) as usize] += 1;
        }
    }
    slots
}

const ENDLESS: Policy = Policy::new()
    .max(u32::MAX)
    .base(Duration::from_millis(10))
    .cap(Duration::from_secs(2));

pub const STRATEGIES: [(&str, Policy); 5] = [
    ("no wait", ENDLESS.base(Duration::ZERO)),
    ("no jitter", ENDLESS.jitter(Jitter::None)),
    ("equal", ENDLESS.jitter(Jitter::Equal)),
    ("full", ENDLESS.jitter(Jitter::Full)),
    (
        "decorrelated",
        ENDLESS
            .jitter(Jitter::Decorrelated)
            .base(Duration::from_millis(5)),
    ),
];

/// Means over the trials.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub writes: f64,
    pub millis: f64,
}

/// The experiment of AWS's backoff simulator: each client reads a version number and writes it
/// back, and starts over if another client wrote in between.
pub fn contention(policy: Policy, clients: usize, trials: u32) -> Cost {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut mean = Cost::default();
    for _ in 0..trials {
        let (writes, time) = trial(policy, clients, &mut rng);
        mean.writes += f64::from(writes) / f64::from(trials);
        mean.millis += time.as_secs_f64() * 1000.0 / f64::from(trials);
    }
    mean
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Request {
    Read,
    Write { version_seen: u32 },
}

fn trial(policy: Policy, clients: usize, rng: &mut Xoshiro256PlusPlus) -> (u32, Duration) {
    let mut waits: Vec<_> = (0..clients)
        .map(|_| policy.waits_with_seed(rng.random()))
        .collect();
    let millis = Normal::new(10.0_f64, 2.0).expect("the deviation is finite");
    let mut one_way = || Duration::from_secs_f64(rng.sample(millis).abs() / 1000.0);
    let mut arriving: BinaryHeap<_> = (0..clients)
        .map(|client| Reverse((one_way(), client, Request::Read)))
        .collect();
    let (mut version, mut writes, mut end) = (0, 0, Duration::ZERO);
    while let Some(Reverse((now, client, request))) = arriving.pop() {
        let replied = now + one_way();
        match request {
            Request::Read => arriving.push(Reverse((
                replied + one_way(),
                client,
                Request::Write {
                    version_seen: version,
                },
            ))),
            Request::Write { version_seen } => {
                writes += 1;
                if version_seen == version {
                    version += 1;
                    end = end.max(replied);
                } else if let Some(wait) = waits[client].next() {
                    arriving.push(Reverse((replied + wait + one_way(), client, Request::Read)));
                }
            }
        }
    }
    (writes, end)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Writes and milliseconds from aws-samples/aws-arch-backoff-simulator at commit 66cb169, over
    /// 100 trials.
    const REFERENCE: [(usize, [(f64, f64); 5]); 3] = [
        (
            10,
            [
                (50., 382.),
                (51., 3590.),
                (42., 732.),
                (38., 465.),
                (37., 434.),
            ],
        ),
        (
            50,
            [
                (689., 1138.),
                (623., 36033.),
                (347., 4277.),
                (332., 2914.),
                (372., 2194.),
            ],
        ),
        (
            100,
            [
                (2425., 2031.),
                (1846., 63309.),
                (812., 6539.),
                (796., 4908.),
                (998., 4780.),
            ],
        ),
    ];

    #[test]
    fn contention_matches_the_reference_within_5_percent_of_writes_and_10_of_time() {
        for (clients, row) in REFERENCE {
            for ((name, policy), (writes, millis)) in STRATEGIES.into_iter().zip(row) {
                let cost = contention(policy, clients, 100);
                let (writes_off, time_off) = (
                    (cost.writes / writes - 1.0).abs(),
                    (cost.millis / millis - 1.0).abs(),
                );
                assert!(
                    writes_off <= 0.05 && time_off <= 0.10,
                    "{clients} clients, {name}: {writes_off}, {time_off}"
                );
            }
        }
    }

    #[test]
    fn jitter_spreads_the_same_retries() {
        let [plain, jittered] = [Jitter::None, Jitter::Full].map(arrivals);
        assert_eq!(
            [plain.iter().sum::<u32>(), jittered.iter().sum()],
            [3_000; 2]
        );
        assert!(plain.contains(&1_000) && jittered.iter().all(|retries| *retries < 250));
    }
}
