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
    toml::from_str::<Settings>(include_str!("../../../stored/limiters.toml"))
        .unwrap()
        .apply();
    assert_eq!(
        Vec::from_iter(Limiter::all().iter().map(Limiter::concurrency)),
        [20, 8, usize::MAX]
    );
    assert!((0..6).all(|_| retrying!(limiter = "model", cost = 0, || Some(())).is_some()));
    assert_eq!(sandbox.elapsed(), ms(120));
    assert_eq!(
        [(); 2].map(|()| retrying!(limiter = "model", cost = 90_000, || Some(()))),
        [Some(()), None]
    );
}

#[test]
fn the_stored_file_with_lists_of_rates() {
    let file: toml::Table = include_str!("../../../stored/quotas.toml").parse().unwrap();
    let config = |name: &str| {
        file["limiters"][name]
            .clone()
            .try_into::<LimiterConfig>()
            .unwrap()
    };
    assert_eq!(
        config("game"),
        DEFAULT
            .rate(20, secs(1))
            .rate(100, secs(120))
            .queue_timeout(secs(10))
    );
    let tokens = DEFAULT
        .cost_rate(90_000, secs(60))
        .cost_rate(2_000_000, secs(86_400));
    assert_eq!(
        config("model"),
        tokens.rate(500, secs(60)).queue_timeout(secs(30))
    );
    assert_eq!(
        config("slow"),
        DEFAULT.rate(1, secs(2)).queue_timeout(secs(1))
    );
    let _sandbox = Sandbox::enter();
    file.try_into::<Settings>().unwrap().apply();
    assert_eq!(Limiter::all().len(), 3);
}

#[test]
fn all_advice_loads() {
    let durations =
        "5|1e3|+5|.5|1_000|99999999|5M|PT5X|P1M|5M 3|1,5s|1,5|1,000,000s|1,5M|00:30|soon|1 500ms";
    let rates = "10|0/s|10/M|10/5M|10/60|10/1,5s|1.000/s|1,000/s|90k/m|10/0s|10/ever|0.0000001/\
                 d|[]|[1/s, x]";
    for (key, values) in [
        ("queue_timeout", durations),
        ("rate", rates),
        ("cost_rate", rates),
        ("concurrency", "1-9"),
    ] {
        for value in values.split('|') {
            let error = read(&format!("{key} = {value}")).unwrap_err();
            let advice = Vec::from_iter(error.split('"').skip(1).step_by(2));
            assert!(!advice.is_empty() || error.contains("remove"), "{error}");
            assert!(
                advice
                    .iter()
                    .all(|advice| read(&format!("{key} = {advice}")).is_ok()),
                "{error}"
            );
        }
    }
}

#[test]
fn each_key_reads_as_people_type_it() {
    let cases: [(&[&str], _); 13] = [
        (
            &[
                "rate = 10r/s",
                "rate = 10 RPS",
                "rate = 10 qps",
                "rate = 10 requests / sec",
                "rate = 10.0/s",
                "rate = [10/s]",
            ],
            DEFAULT.rate(10, secs(1)),
        ),
        (
            &[
                "rate = 500 rpm",
                "rate = 500RPM",
                "rate = 500 Per Minute",
                "rate = 500/PT1M",
            ],
            DEFAULT.rate(500, secs(60)),
        ),
        (
            &["rate = 2.5/s", "rate = 5/2s", "rate = 5/s 1000ms"],
            DEFAULT.rate(5, secs(2)),
        ),
        (
            &["cost_rate = 90_000 tpm", "cost_rate = 90000 tokens/min"],
            DEFAULT.cost_rate(90_000, secs(60)),
        ),
        (
            &[
                r#"rate = ["20/s", "100/2m"], burst = 1"#,
                "rate = [\n'100/2m',\n'20/s',\n]",
            ],
            DEFAULT.rate(20, secs(1)).rate(100, secs(120)),
        ),
        (
            &[
                "queue_timeout = PT0.5S",
                "queue_timeout = pt0,5s",
                "queue_timeout = 00:00:00.5",
                "queue_timeout = .5s",
                "queue_timeout = 500_000us",
            ],
            DEFAULT.queue_timeout(ms(500)),
        ),
        (
            &[
                "concurrency = 1..200",
                "concurrency = '1..=200'",
                "Concurrency=1 .. 200",
            ],
            DEFAULT.adaptive(1, 200),
        ),
        (
            &[
                "concurrency = 8",
                "concurrency = \"8\"",
                "concurrency = 8..8",
            ],
            DEFAULT.concurrency(8),
        ),
        (
            &[
                "rate = 10/s",
                "rate = 10 / sec",
                "RATE = 10/S",
                "rate = 10 per second",
                "rate = 10/1s",
            ],
            DEFAULT.rate(10, secs(1)),
        ),
        (
            &["rate = 5_000/m, burst = 9", "burst = 9\nrate = 5000/minute"],
            DEFAULT.rate(5_000, secs(60)).burst(9),
        ),
        (
            &[
                "cost-rate = 9_000_000_000/15m",
                "cost_rate = 9000000000/15 min",
            ],
            DEFAULT.cost_rate(9_000_000_000, secs(900)),
        ),
        (
            &["queue_timeout = 0s", "queue_timeout = 0ms"],
            DEFAULT.queue_timeout(secs(0)),
        ),
        (
            &["max_queue = 0, max_keys = 7"],
            DEFAULT.max_queue(0).max_keys(7),
        ),
    ];
    for (texts, expected) in cases {
        texts
            .iter()
            .for_each(|text| assert_eq!(read(text), Ok(expected), "{text}"));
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
        ("rate = 0/s", "above 0"),
        ("rate = 1.000/s", "thousands"),
        ("rate = [1/s, 2/1000ms]", "same period"),
        ("rate = [1/s, 2/2s, 3/3s, 4/4s, 5/5s]", "4 rates at most"),
        ("burst = [1], rate = 1/s", "whole number"),
        ("rate = 10/0s", "from 1ms"),
        ("rate = 10/M", "months"),
        ("rate = 10/60", "unit"),
        ("rate = [500 rpm, 90000 tpd]", "`cost_rate`"),
        ("cost_rate = 500 requests/min", "`rate`"),
        ("cost_rate = '90,000 TPM'", "comma"),
        ("cost_rate = 90k tpm", "`k`"),
        ("cost_rate = -1/s", "above 0"),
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
