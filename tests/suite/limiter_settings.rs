//! Limiters in settings files.

use retry_runtime::{Limiter, LimiterConfig, Settings};
use support::*;

const DEFAULT: LimiterConfig = LimiterConfig::new();

fn read(text: &str) -> Result<LimiterConfig, String> {
    serde_json::from_value(text.into()).map_err(|error| error.to_string())
}

#[test]
fn the_stored_file_configures_its_limiters() {
    let sandbox = Sandbox::enter();
    toml::from_str::<Settings>(include_str!("../stored/limiters.toml")).unwrap().apply();
    assert_eq!(Vec::from_iter(Limiter::all().iter().map(Limiter::concurrency)), [20, 8, usize::MAX]);
    assert!((0..6).all(|_| retrying!(limiter = "model", cost = 0, || Some(())).is_some()));
    assert_eq!(sandbox.elapsed(), ms(120));
    assert_eq!([(); 2].map(|()| retrying!(limiter = "model", cost = 90_000, || Some(()))), [Some(()), None]);
}

#[test]
fn each_key_reads_as_people_type_it() {
    let cases: [(&[&str], _); 7] = [
        (&["concurrency = 1..200", "concurrency = '1..=200'", "Concurrency=1 .. 200"], DEFAULT.adaptive(1, 200)),
        (&["concurrency = 8", "concurrency = \"8\"", "concurrency = 8..8"], DEFAULT.concurrency(8)),
        (
            &["rate = 10/s", "rate = 10 / sec", "RATE = 10/S", "rate = 10 per second", "rate = 10/1s"],
            DEFAULT.rate(10, secs(1)),
        ),
        (&["rate = 5_000/m, burst = 9", "burst = 9\nrate = 5000/minute"], DEFAULT.rate(5_000, secs(60)).burst(9)),
        (
            &["cost-rate = 9_000_000_000/15m", "cost_rate = 9000000000/15 min"],
            DEFAULT.cost_rate(9_000_000_000, secs(900)),
        ),
        (&["queue_timeout = 0s", "queue_timeout = 0ms"], DEFAULT.queue_timeout(secs(0))),
        (&["max_queue = 0, max_keys = 7"], DEFAULT.max_queue(0).max_keys(7)),
    ];
    for (texts, expected) in cases {
        texts.iter().for_each(|text| assert_eq!(read(text), Ok(expected), "{text}"));
    }
}

#[test]
fn what_code_would_clamp_is_refused_with_the_fix() {
    for (text, fix) in [
        ("concurrency = 0", "from 1"),
        ("concurrency = 9..3", "\"1..200\""),
        ("concurrency = 1-200", "\"1..200\""),
        ("concurrency = ..200", "\"1..200\""),
        ("rate = 10", "\"10/s\""),
        ("rate = 0/s", "from 1"),
        ("rate = 0.5/s", "\"1/2s\""),
        ("rate = 1,000/s", "whole number"),
        ("rate = 10/0s", "1ms or more"),
        ("rate = 10/M", "months"),
        ("rate = 10/60", "unit"),
        ("cost_rate = -1/s", "from 1"),
        ("burst = 5", "add one"),
        ("rate = 1/s, burst = 0", "from 1"),
        ("queue_timeout = 5", "unit"),
        ("max_keys = 0", "from 1"),
        ("adaptive = 1..9", "`concurrency = "),
        ("concurency = 5", "`concurrency`"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.contains(fix), "{text}: {error}");
    }
}
