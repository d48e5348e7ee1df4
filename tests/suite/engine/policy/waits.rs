//! The arithmetic of `Policy`.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::time::Duration;

use retry_runtime::{Backoff, Jitter, Policy};
use support::*;

const EXACT: Policy = Policy::new().jitter(Jitter::None);
const BACKOFFS: [Backoff; 4] = [
    Backoff::Exponential,
    Backoff::Constant,
    Backoff::Linear,
    Backoff::Fibonacci,
];

fn waits(policy: Policy) -> Vec<Duration> {
    policy.waits_with_seed(1).collect()
}

#[test]
fn each_backoff_grows_exactly() {
    let five = EXACT.max(5).base(ms(50));
    let expected = [
        [50, 100, 200, 400, 800],
        [50; 5],
        [50, 100, 150, 200, 250],
        [50, 50, 100, 150, 250],
    ];
    assert_eq!(
        BACKOFFS.map(|backoff| waits(five.backoff(backoff))),
        expected.map(|row| row.map(ms))
    );
    assert_eq!(
        waits(EXACT.base(ms(1)).factor(1.5)),
        [1000, 1500, 2250].map(Duration::from_micros)
    );
    let from_a_nanosecond = EXACT
        .max(33)
        .base(Duration::from_nanos(1))
        .factor(3.0)
        .cap(Duration::MAX);
    assert_eq!(waits(from_a_nanosecond)[32].as_nanos(), 3_u128.pow(32));
}

#[test]
fn late_retries_wait_the_cap() {
    for policy in [
        EXACT,
        EXACT.factor(1.5),
        EXACT.backoff(Backoff::Linear),
        EXACT.backoff(Backoff::Fibonacci),
    ] {
        let waits = waits(policy.max(100_000).base(secs(1)).cap(secs(30)));
        assert_eq!(
            [32, 64, 1_025, 100_000].map(|retry| waits[retry - 1]),
            [secs(30); 4]
        );
    }
}

#[test]
fn the_default_cap_is_thirty_seconds_or_the_base() {
    assert_eq!(waits(EXACT.base(secs(20))), [20, 30, 30].map(secs));
    assert_eq!(waits(EXACT.base(secs(45))), [secs(45); 3]);
}

#[test]
fn extreme_settings_never_panic_or_give_a_zero_wait() {
    let jitters = [
        Jitter::None,
        Jitter::Equal,
        Jitter::Full,
        Jitter::Decorrelated,
        Jitter::spread(f64::NAN, f64::MAX),
    ];
    for factor in [f64::NAN, -2.0, 0.0, 0.5, f64::INFINITY, f64::MAX] {
        for (base, cap) in [
            (Duration::MAX, Duration::MAX),
            (secs(1), Duration::MAX),
            (Duration::MAX, secs(1)),
        ] {
            for (backoff, jitter) in BACKOFFS
                .into_iter()
                .flat_map(|backoff| jitters.map(|jitter| (backoff, jitter)))
            {
                let policy = Policy::new()
                    .max(70)
                    .base(base)
                    .cap(cap)
                    .max_hint(Duration::MAX);
                let waits = waits(policy.factor(factor).backoff(backoff).jitter(jitter));
                assert!(
                    waits.len() == 70 && !waits.contains(&Duration::ZERO),
                    "{policy}"
                );
            }
        }
    }
}

#[test]
fn each_jitter_fills_its_range_and_still_spreads_at_the_cap() {
    let free = Policy::new().base(secs(10)).cap(secs(100));
    let capped = free.cap(secs(10));
    let ranges = [
        (free, Jitter::Full, 0, 10_000),
        (free, Jitter::Equal, 5_000, 10_000),
        (free, Jitter::Decorrelated, 10_000, 30_000),
        (free, Jitter::spread(0.2, 0.2), 8_000, 12_000),
        (free, Jitter::spread(0.0, 0.1), 10_000, 11_000),
        (capped, Jitter::Full, 0, 10_000),
        (capped, Jitter::Equal, 5_000, 10_000),
        (capped, Jitter::spread(0.25, 0.25), 6_000, 10_000),
        (capped, Jitter::spread(0.0, 0.25), 8_000, 10_000),
    ];
    for (policy, jitter, low, high) in ranges {
        let mut tenths = [0; 10];
        for seed in 0..2_000 {
            let wait = policy.jitter(jitter).waits_with_seed(seed).next().unwrap();
            assert!((ms(low)..=ms(high)).contains(&wait), "{jitter:?}: {wait:?}");
            tenths[((wait - ms(low)).div_duration_f64(ms(high - low)) * 10.0) as usize] += 1;
        }
        assert!(
            tenths.iter().all(|count| (150..250).contains(count)),
            "{jitter:?}: {tenths:?}"
        );
    }
}

#[test]
fn random_policies_agree_with_the_formulas() {
    let mut rng = rng(2);
    for seed in 0..5_000 {
        let mut nanos = || u128::from(rng.random::<u64>() >> rng.random_range(14..64));
        let (base, cap, deadline) = (nanos(), nanos(), nanos());
        let (max, factor, backoff) = (
            rng.random_range(0..80),
            rng.random_range(1..6),
            pick(&mut rng, &BACKOFFS),
        );
        let duration = |nanos: u128| Duration::from_nanos(nanos as u64);
        let policy = EXACT
            .max(max)
            .base(duration(base))
            .cap(duration(cap))
            .factor(factor.into())
            .backoff(backoff);
        let plain = (0..max).map(|n| {
            let multiple = match backoff {
                Backoff::Exponential => u128::saturating_pow(factor as u128, n),
                Backoff::Linear => u128::from(n) + 1,
                Backoff::Fibonacci => (0..n).fold((1, 1), |(a, b), _| (b, a + b)).0,
                _ => 1,
            };
            duration(base.saturating_mul(multiple).min(cap))
        });
        assert!(policy.waits_with_seed(seed).eq(plain.clone()), "{policy}");

        let draws = |jitter| policy.jitter(jitter).waits_with_seed(seed);
        assert!(
            draws(Jitter::Full)
                .zip(plain.clone())
                .all(|(wait, d)| wait <= d),
            "{policy}"
        );
        assert!(
            draws(Jitter::Equal)
                .zip(plain)
                .all(|(wait, d)| (d / 2..=d).contains(&wait)),
            "{policy}"
        );
        assert!(
            draws(Jitter::spread(0.3, 2.0)).all(|wait| wait <= duration(cap)),
            "{policy}"
        );
        let growth = if backoff == Backoff::Exponential {
            factor as u128
        } else {
            3
        };
        draws(Jitter::Decorrelated).fold(base, |previous, wait| {
            assert!(
                (base.min(cap)..=(growth * previous).min(cap)).contains(&wait.as_nanos()),
                "{policy}"
            );
            wait.as_nanos()
        });
        assert!(
            policy
                .deadline(duration(deadline))
                .waits_with_seed(seed)
                .sum::<Duration>()
                <= duration(deadline)
        );
    }
}

/// The first wait of a real call, outside any sandbox.
fn first_wait() -> Duration {
    #[retry(base = "1d", on_retry = |_, info| *wait = info.wait())]
    async fn fail(wait: &mut Duration) -> Option<()> {
        None
    }
    let mut wait = Duration::ZERO;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    runtime.block_on(fail(&mut wait));
    wait
}

#[test]
fn calls_and_threads_draw_different_waits() {
    let threads: Vec<_> = (0..4)
        .map(|_| std::thread::spawn(|| [first_wait(), first_wait()]))
        .collect();
    assert_eq!(
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect::<HashSet<_>>()
            .len(),
        8
    );
}

#[test]
#[cfg(unix)]
fn forked_processes_draw_different_waits() {
    let draw = || {
        Policy::new()
            .base(secs(86_400))
            .waits()
            .next()
            .unwrap()
            .as_nanos()
            .to_le_bytes()
    };
    // Whatever state a generator might keep exists before the forks.
    draw();
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    for _ in 0..2 {
        match fork::fork().unwrap() {
            fork::Fork::Child => std::process::exit(writer.write_all(&draw()).is_err().into()),
            fork::Fork::Parent(child) => drop(fork::waitpid(child).unwrap()),
        }
    }
    let mut draws = [draw(); 3];
    draws[1..]
        .iter_mut()
        .for_each(|child| reader.read_exact(child).unwrap());
    assert_eq!(HashSet::from(draws).len(), 3);
}

/// Users' tests pin these waits. The longest range is the likeliest to need a second draw.
#[test]
fn a_seed_gives_the_waits_of_the_first_release_which_drew_them_with_rand() {
    let longest = secs(30 * 24 * 60 * 60);
    let policy = Policy::new()
        .max(1_000)
        .backoff(Backoff::Constant)
        .base(longest)
        .cap(longest);
    let nanos = longest.as_nanos() as u64;
    for seed in (0..100).chain([u64::MAX]) {
        for (jitter, shortest) in [(Jitter::Full, 0), (Jitter::Equal, nanos / 2)] {
            let mut rng = rng(seed);
            let drawn =
                (0..1_000).map(|_| Duration::from_nanos(rng.random_range(shortest..=nanos)));
            assert!(
                policy.jitter(jitter).waits_with_seed(seed).eq(drawn),
                "{jitter:?}, seed {seed}"
            );
        }
    }
}

#[test]
fn a_factor_takes_the_place_of_the_three_in_decorrelated_jitter() {
    for (text, growth) in [
        ("factor = 1.01, ", 1.01_f64),
        ("factor = 2, ", 2.0),
        ("", 3.0),
    ] {
        let policy: Policy = format!("max = 1, base = 1s, {text}jitter = decorrelated")
            .parse()
            .unwrap();
        let longest = (0..500)
            .filter_map(|seed| policy.waits_with_seed(seed).next())
            .max()
            .unwrap()
            .as_secs_f64();
        assert!(
            (growth * 0.98..=growth).contains(&longest),
            "{policy}: {longest}"
        );
        assert_eq!(policy.to_string().parse(), Ok(policy));
    }
}
