//! The rule of a breaker that has neither `failures` nor `failure_rate`.

use retry_runtime::BreakerState::{Closed, Open};
use retry_runtime::{Breaker, BreakerConfig};
use support::*;

/// Whether the attempt ran.
fn attempt(key: Option<u8>, succeeds: bool) -> bool {
    #[retry(max = 0, breaker = "db", open_error = |_| false)]
    fn plain(succeeds: bool) -> Result<(), bool> {
        succeeds.then_some(()).ok_or(true)
    }
    #[retry(max = 0, breaker = "db", key = key, open_error = |_| false)]
    fn keyed(key: u8, succeeds: bool) -> Result<(), bool> {
        succeeds.then_some(()).ok_or(true)
    }
    key.map_or_else(|| plain(succeeds), |key| keyed(key, succeeds)) != Err(false)
}

fn flaky_spell(key: Option<u8>, runs: usize, length: usize) {
    assert!((0..runs).all(|_| (0..=length).all(|step| attempt(key, step == length))));
}

fn failures_to_open(key: Option<u8>) -> usize {
    (0..1_000).take_while(|_| attempt(key, false)).count()
}

#[test]
fn a_flaky_spell_lengthens_the_run_until_health_time_or_reset_ends_it() {
    type Ending = fn(&Sandbox, Option<u8>);
    let endings: [(Ending, usize); 6] = [
        (|_, _| {}, 41),
        (|_, key| assert!((0..199).all(|_| attempt(key, true))), 41),
        (|_, key| assert!((0..200).all(|_| attempt(key, true))), 5),
        (|sandbox, _| sandbox.advance(secs(299)), 41),
        (|sandbox, _| sandbox.advance(secs(300)), 5),
        (|_, _| Breaker::named("db").reset(), 5),
    ];
    for key in [None, Some(1)] {
        for (ending, failures) in endings {
            let sandbox = Sandbox::enter();
            flaky_spell(key, 2, 3);
            ending(&sandbox, key);
            assert_eq!(failures_to_open(key), failures);
        }
    }
}

#[test]
fn it_never_waits_for_more_than_fifty_and_an_explicit_count_stays_exact() {
    for (config, failures) in [
        (BreakerConfig::new(), 50),
        (BreakerConfig::new().failures(5), 5),
    ] {
        let _sandbox = Sandbox::enter();
        Breaker::named("db").configure(config);
        flaky_spell(None, 500, 4);
        assert_eq!(failures_to_open(None), failures);
    }
}

#[test]
fn a_flaky_key_does_not_make_it_patient_with_another() {
    let _sandbox = Sandbox::enter();
    flaky_spell(Some(1), 10, 4);
    assert_eq!([Some(2), None, Some(1)].map(failures_to_open), [5, 5, 50]);
}

#[test]
fn scattered_failures_do_not_open_it_once_it_has_seen_200_attempts() {
    for seed in 0..30 {
        let (_sandbox, mut rng, share) = (
            Sandbox::enter(),
            rng(seed),
            [0.05, 0.2, 0.35][seed as usize % 3],
        );
        if (0..200).all(|_| attempt(None, !rng.random_bool(share))) {
            assert!(
                (0..5_000).all(|_| attempt(None, !rng.random_bool(share))),
                "seed {seed}"
            );
        } else {
            assert_eq!(share, 0.35, "seed {seed}");
        }
    }
}

/// The documented rule, with none of the machinery.
#[derive(Default)]
struct Model {
    /// The length of each run of failures that ended in a success.
    runs: Vec<u32>,
    run: u32,
    successes: u32,
    seconds_since_run: u64,
}

impl Model {
    fn opens(&mut self, succeeds: bool) -> bool {
        if self.successes >= 200 || self.seconds_since_run >= 300 {
            self.runs.clear();
        }
        match (succeeds, self.run) {
            (false, _) => self.run += 1,
            (true, 0) => self.successes += 1,
            (true, run) => {
                *self = Self {
                    runs: [&self.runs[..], &[run]].concat(),
                    ..Self::default()
                }
            }
        }
        let (failures, runs) = (
            f64::from(self.runs.iter().sum::<u32>()),
            self.runs.len() as f64,
        );
        let q = (failures - runs + 2.0) / (failures + 4.0);
        let needed = if runs < 2.0 {
            5.0
        } else {
            (1e-9_f64.ln() / q.ln()).clamp(5.0, 50.0)
        };
        f64::from(self.run) >= needed
    }
}

#[test]
fn it_agrees_with_a_plain_model_through_spells_of_health_flakiness_and_outage() {
    let mut lengths = std::collections::BTreeSet::new();
    for seed in 0..60 {
        let (sandbox, mut rng, mut model) = (Sandbox::enter(), rng(seed), Model::default());
        let (key, breaker) = ([None, Some(1)][seed as usize % 2], Breaker::named("db"));
        for spell in 0..12 {
            let share = pick(&mut rng, &[0.0, 0.02, 0.2, 0.5, 1.0]);
            for _ in 0..if share == 0.0 { 230 } else { 60 } {
                let succeeds = !rng.random_bool(share);
                assert!(attempt(key, succeeds));
                let opens = model.opens(succeeds);
                let state = key.map_or(breaker.state(), |key| breaker.state_of(key));
                assert_eq!(
                    state,
                    if opens { Open } else { Closed },
                    "seed {seed}, spell {spell}"
                );
                if opens {
                    lengths.insert(std::mem::take(&mut model.run));
                    sandbox.advance(secs(30));
                    model.seconds_since_run += 30;
                    assert!(attempt(key, true));
                }
            }
            let pause = pick(&mut rng, &[0, 0, 100, 300]);
            sandbox.advance(secs(pause));
            model.seconds_since_run += pause;
        }
    }
    assert!(
        lengths.len() > 10 && lengths.first() == Some(&5),
        "{lengths:?}"
    );
}

#[test]
fn a_success_that_began_during_the_run_makes_an_opening_a_false_alarm() {
    #[retry(max = 0, breaker = "db")]
    async fn slow_success() -> Option<()> {
        tokio::task::yield_now().await;
        Some(())
    }
    let start = |count| {
        let mut calls: Vec<_> = (0..count).map(|_| Box::pin(slow_success())).collect();
        assert!(
            calls
                .iter_mut()
                .all(|call| poll_once(call.as_mut()).is_pending())
        );
        calls
    };
    let new = BreakerConfig::new().cooldown(secs(30));
    for (config, during, state) in [(new, 0, Open), (new.failures(5), 5, Open), (new, 1, Closed)] {
        let (sandbox, breaker) = (Sandbox::enter(), Breaker::named("db"));
        breaker.configure(config);
        let (before, _, during) = (start(9), attempt(None, false), start(during));
        assert_eq!(failures_to_open(None), 4);
        sandbox.advance(ms(200));
        assert!(
            before
                .into_iter()
                .chain(during)
                .all(|mut call| poll_once(call.as_mut()).is_ready())
        );
        assert_eq!(breaker.state(), state);
        if state == Closed {
            sandbox.advance(ms(399));
            assert!((0..99).all(|_| attempt(None, false)));
            sandbox.advance(ms(1));
            assert_eq!(failures_to_open(None), 5);
        }
    }
}
