//! A policy as text.

use std::time::Duration;

use retry_runtime::{Backoff, Jitter, Policy};
use support::*;

#[test]
fn text_as_people_type_it_means_the_same_as_the_clean_form() {
    let clean = Policy::new()
        .max(5)
        .base(secs(1))
        .jitter(Jitter::spread(0.2, 0.2))
        .max_hint(ms(90_000));
    let spellings = [
        r#"max = 5, base = "1s", jitter = "20%", max_hint = "1m 30s""#,
        "MAX=5,Base=1S,JITTER=20%,Max-Hint=90SEC",
        "  max = '5' , base = '1 s' , jitter = '20 %' , max_hint = 1.5 min , ",
        "\u{feff}attempts = \"6\"\r\nbase = 1000MS,\r\njitter = 0.2\r\n\r\nmax_hint = 1m30s\r\n",
        "'max' = 5, \"base\" = “1 second”, jitter = ‘±20%’,\tmax_hint\u{a0}=\u{a0}90\u{a0}s",
        "\"max = 5, base = 1s, jitter = -20%+20%, max_hint = 90s\"",
    ];
    spellings
        .into_iter()
        .for_each(|text| assert_eq!(text.parse(), Ok(clean), "{text}"));
    assert_eq!(" ".parse(), Ok(Policy::new()));
}

#[test]
fn what_is_ambiguous_or_wrong_is_refused_with_the_key_the_value_and_the_fix() {
    let cases = [
        ("base = 500", "`base = 500`", "\"500ms\""),
        ("base = \"5M\"", "`base = 5M`", "\"5m\""),
        ("base = \"1,5s\"", "`base = 1,5s`", "\"1.5s\""),
        ("max = 1, base = 1,5s", "`base = 1,5s`", "\"1.5s\""),
        ("base = 1 500ms", "`base = 1 500ms`", "remove the space"),
        ("base = -1s", "`base = -1s`", "negative"),
        ("base = 31d", "`base = 31d`", "30 days"),
        (
            "base = 18446744073709551615s 1000ms",
            "`base = 18446744073709551615s 1000ms`",
            "30 days",
        ),
        ("base = \"1s", "`base = \"1s`", "such as"),
        ("base =", "`base = `", "such as"),
        ("jiter = full", "`jiter = full`", "`jitter`"),
        ("max_retries = 2", "`max_retries = 2`", "`max`"),
        ("jitter = 20", "`jitter = 20`", "\"20%\""),
        ("backoff = liner", "`backoff = liner`", "\"linear\""),
        ("base = 2s, cap = 1s", "`cap = 1s`", "below `base` (2s)"),
        ("cap = 50ms", "`cap = 50ms`", "below `base` (100ms)"),
        ("max = 1, MAX = 2", "`max = 2`", "twice"),
        ("max = 1, attempts = 2", "`attempts = 2`", "keep one"),
        ("attempts = 0", "`attempts = 0`", "`attempts = 1`"),
        ("max = 2.5", "`max = 2.5`", "whole number"),
        ("factor = nan", "`factor = nan`", "1 or more"),
        (
            "backoff = constant, factor = 3",
            "`factor = 3`",
            "remove `factor`",
        ),
        ("max = 1 base = 1s", "`max = 1 base = 1s`", "comma"),
        ("max: 1", "`max: 1`", "key = value"),
    ];
    for (text, subject, fix) in cases {
        let message = text.parse::<Policy>().unwrap_err().to_string();
        assert!(
            message.starts_with(subject) && message[subject.len()..].contains(fix),
            "{text}: {message}"
        );
    }
}

#[test]
fn text_past_4096_bytes_is_refused() {
    assert!(format!("{:4096}", "max = 1").parse::<Policy>().is_ok());
    let message = format!("{:4097}", "max = 1")
        .parse::<Policy>()
        .unwrap_err()
        .to_string();
    assert_eq!(message, "the text has 4097 bytes, and the limit is 4096");
}

#[test]
fn the_attribute_and_the_parser_agree() {
    macro_rules! agree {
        ($([$($options:tt)*])*) => {$({
            #[retry($($options)*)]
            fn by_attribute(hint: Duration) -> Result<(), retry_runtime::http::HttpError> {
                Err(retry_runtime::http::HttpError::new(503).retry_after(hint.as_secs().to_string()))
            }
            agree(stringify!($($options)*), by_attribute);
        })*};
    }
    fn agree(text: &str, by_attribute: fn(Duration) -> Result<(), retry_runtime::http::HttpError>) {
        #[retry(policy = policy)]
        fn by_text(policy: Policy, hint: Duration) -> Result<(), retry_runtime::http::HttpError> {
            Err(retry_runtime::http::HttpError::new(503).retry_after(hint.as_secs().to_string()))
        }
        let events = |call: &dyn Fn(Duration) -> bool| {
            let sandbox = Sandbox::enter();
            assert!([0, 10, 200].map(secs).into_iter().all(call));
            (sandbox.waits(), reasons(&sandbox))
        };
        // `stringify!` wraps long lines.
        let policy = text.replace('\n', " ").parse().unwrap();
        assert_eq!(
            events(&|hint| by_attribute(hint).is_err()),
            events(&|hint| by_text(policy, hint).is_err()),
            "{text}"
        );
    }
    agree! {
        [] [max = 0] [max = 12] [attempts = 1] [attempts = 7,]
        [base = "0"] [base = 0] [base = "7ns"] [base = "250us"] [base = "250µs"] [base = "500MS"] [base = "1.5s"] [base = "1 s"]
        [base = "1m 30s"] [base = "2h"] [base = "30d"] [base = "1 week"]
        [max = 9, cap = "1s"] [base = "1m", cap = "1h"]
        [max = 6, backoff = "exponential"] [max = 6, backoff = "constant"] [max = 6, backoff = "Linear"] [max = 6, backoff = "fibonacci"]
        [factor = 1] [factor = 3] [factor = 1.25] [factor = 1e3]
        [jitter = "none"] [jitter = "FULL"] [jitter = "equal"] [jitter = "decorrelated"]
        [jitter = "20%"] [jitter = "+10%"] [jitter = "-30%"] [jitter = "-12.5%+200%"] [jitter = "0.2"]
        [max = 99, deadline = "25s"] [max_hint = "5s"] [max_hint = "5m"]
    }
}

#[test]
fn every_policy_round_trips() {
    assert_eq!(
        Policy::new().to_string(),
        r#"max = 3, base = "100ms", jitter = "full""#
    );
    let mut rng = rng(6);
    for _ in 0..10_000 {
        let mut policy = Policy::new();
        for _ in 0..rng.random_range(0..12) {
            let odd = Duration::from_nanos(rng.random::<u64>() >> rng.random_range(0..64));
            let time = pick(
                &mut rng,
                &[
                    odd,
                    ms(odd.as_millis() as u64),
                    secs(odd.as_secs()),
                    Duration::MAX,
                ],
            );
            let [a, b] =
                [(); 2].map(|()| rng.random_range(-1.0..12.0) / pick(&mut rng, &[1.0, 10.0, 0.0]));
            let jitters = [
                Jitter::None,
                Jitter::Equal,
                Jitter::Decorrelated,
                Jitter::spread(a, b),
                Jitter::spread(a, a),
            ];
            policy = match rng.random_range(0..8) {
                0 => policy.max(u32::MAX >> rng.random_range(0..32)),
                1 => policy.base(time),
                2 => policy.cap(time),
                3 => policy.backoff(pick(
                    &mut rng,
                    &[Backoff::Constant, Backoff::Linear, Backoff::Fibonacci],
                )),
                4 => policy.factor(a),
                5 => policy.jitter(pick(&mut rng, &jitters)),
                6 => policy.deadline(time),
                _ => policy.max_hint(time),
            };
        }
        let again: Policy = policy
            .to_string()
            .parse()
            .unwrap_or_else(|error| panic!("{policy}: {error}"));
        assert!(
            again == policy
                && again
                    .waits_with_seed(1)
                    .take(9)
                    .eq(policy.waits_with_seed(1).take(9)),
            "{policy}"
        );
    }
}

#[test]
fn the_parser_never_panics() {
    let keys = [
        "max", "attempts", "base", "cap", "backoff", "factor", "jitter", "deadline", "max_hint",
        "İ", "",
    ];
    let pieces = "0 1 5 30 1000 999999999 18446744073709551615 1e308 . , % + - ± s ms ns m M h y \
                  µ İ ß \" ' “ ” = full inf \u{feff} \0";
    let pieces: Vec<_> = pieces.split(' ').chain([" ", "\r\n", "\u{a0}"]).collect();
    let mut rng = rng(7);
    let mut random_text = |_| {
        let mut text = format!("{} = ", pick(&mut rng, &keys));
        (0..rng.random_range(0..7)).for_each(|_| text += pick(&mut rng, &pieces));
        text
    };
    let accepted = (0..100_000)
        .map(&mut random_text)
        .filter(|text| text.parse::<Policy>().is_ok())
        .count();
    assert!((500..50_000).contains(&accepted), "{accepted}");
}
