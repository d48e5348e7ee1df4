//! `HttpError::header`, and the headers of web APIs.

use std::time::{Duration, SystemTime};

use retry_runtime::http::HttpError;
use retry_runtime::on::Transient;
use retry_runtime::{Breaker, BreakerState, ErrorClass, Verdict};
use support::*;

/// 1,700,000,000 in Unix seconds.
const DATE: (&str, &str) = ("Date", "Tue, 14 Nov 2023 22:13:20 GMT");
const NONE_LEFT: (&str, &str) = ("X-RateLimit-Remaining", "0");

fn error(status: u16, headers: &[(&str, &str)]) -> HttpError {
    headers
        .iter()
        .fold(HttpError::new(status), |error, (name, value)| {
            error.header(name, value)
        })
}

fn hint(headers: &[(&str, &str)]) -> Option<Duration> {
    error(429, headers).hint()
}

#[test]
fn milliseconds_come_first_then_retry_after_then_the_reset_of_a_quota_that_is_used_up() {
    let all = [
        ("Retry-After-Ms", " 1500.5 "),
        ("RETRY-AFTER", "7"),
        ("x-ratelimit-reset", "9"),
        NONE_LEFT,
    ];
    let expected = [
        Some(Duration::from_micros(1_500_500)),
        Some(secs(7)),
        Some(secs(9)),
        None,
    ];
    assert_eq!([0, 1, 2, 3].map(|first| hint(&all[first..])), expected);
    assert_eq!(hint(&[all[2], all[0], all[3], all[1]]), expected[0]);
    let with_remaining = |left| hint(&[all[2], ("x-ratelimit-remaining", left)]);
    assert_eq!(
        ["0.0", "1", "", "-1"].map(with_remaining),
        [Some(secs(9)), None, None, None]
    );
    assert_eq!(
        hint(&[("retry-after", "Tue, 14 Nov 2023 22:14:20 GMT"), DATE]),
        Some(secs(60))
    );
}

#[test]
fn each_vendors_way_to_say_thirty_seconds() {
    let responses: [&[(&str, &str)]; 15] = [
        &[
            ("x-ratelimit-remaining-requests", "0"),
            ("x-ratelimit-reset-requests", "30s"),
        ],
        &[
            ("x-ratelimit-remaining-tokens", "0"),
            ("x-ratelimit-reset-tokens", "0m29.5s500ms"),
        ],
        &[
            ("x-ratelimit-remaining-tokens", "0"),
            ("x-ratelimit-reset-tokens", "30"),
        ],
        &[
            ("anthropic-ratelimit-input-tokens-remaining", "0"),
            (
                "anthropic-ratelimit-input-tokens-reset",
                "2023-11-14T22:13:50Z",
            ),
        ],
        &[
            NONE_LEFT,
            ("x-ratelimit-reset", "2023-11-14T22:13:50.000000+00:00"),
        ],
        &[
            ("x-rate-limit-remaining", "0"),
            ("x-rate-limit-reset", "1700000030"),
        ],
        &[("RateLimit-Remaining", "0"), ("RateLimit-Reset", "30")],
        &[("ratelimit", "limit=100, remaining=0, reset=30")],
        &[
            ("ratelimit", r#""day";r=5;t=900, "burst";r=0;t=1"#),
            ("ratelimit", r#""api";r=0;t=30;pk=:cHs=:"#),
        ],
        &[("ratelimit", r#""day";a=5;w=900, "api";a=0;w=30"#)],
        &[("x-ms-retry-after-ms", "30000")],
        &[("retry-after", "Tue, 14 Nov 2023 22:13:50 UTC")],
        &[("retry-after", "Tue, 14 Nov 2023 22:13:50 +0000")],
        &[("retry-after", "1700000030")],
        &[("retry-after", "30, 30")],
    ];
    // Only a quota that is used up counts, and of those the last to come back.
    let others = [
        DATE,
        ("x-ratelimit-remaining-images", "3"),
        ("x-ratelimit-reset-images", "6m0s"),
        ("x-ratelimit-remaining-project-tokens", "0"),
        ("x-ratelimit-reset-project-tokens", "12ms"),
    ];
    responses.into_iter().for_each(|headers| {
        assert_eq!(
            hint(&[headers, &others].concat()),
            Some(secs(30)),
            "{headers:?}"
        )
    });
}

#[test]
fn the_size_of_a_reset_tells_what_it_means() {
    let reset = |value| hint(&[("x-ratelimit-reset", value), NONE_LEFT, DATE]);
    let values = [
        "0",
        "2.5",
        "1000000000",
        "1000000001",
        "1700000030",
        "1700000030.25",
        "1700000030250",
    ];
    let expected = [
        ms(0),
        ms(2_500),
        secs(1_000_000_000),
        ms(0),
        secs(30),
        ms(30_250),
        ms(30_250),
    ];
    assert_eq!(values.map(reset), expected.map(Some));

    let in_a_day = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 86_400;
    let by_our_clock = hint(&[("x-ratelimit-reset", &in_a_day.to_string()), NONE_LEFT]).unwrap();
    assert!((secs(80_000)..=secs(86_400)).contains(&by_our_clock));
}

#[test]
fn a_value_that_is_absurd_negative_enormous_or_not_text_is_no_hint() {
    let enormous = "9".repeat(400);
    let texts = [
        "",
        "soon",
        "-1",
        "-0.5",
        "1e3",
        "NaN",
        "inf",
        "1,5",
        "18446744073709551615",
        "999999999999999",
        &enormous,
    ];
    for value in texts
        .map(str::as_bytes)
        .into_iter()
        .chain([&b"1\xff"[..], "１".as_bytes()])
    {
        for name in ["retry-after-ms", "retry-after", "x-ratelimit-reset"] {
            let bad = error(403, &[NONE_LEFT]).header(name, value);
            assert_eq!(
                (bad.hint(), Transient::classify(&bad)),
                (None, Some(Verdict::Stop)),
                "{name}: {value:?}"
            );
        }
        assert_eq!(
            error(429, &[("retry-after", "7")])
                .header("retry-after-ms", value)
                .hint(),
            Some(secs(7))
        );
    }
}

#[test]
fn should_retry_overrules_the_status_and_a_hint_makes_403_and_413_transient() {
    let (soon, hinted) = (("retry-after", "7"), Verdict::RetryAfter(secs(7)));
    let cases: [(u16, &[_], _); 9] = [
        (409, &[("x-should-retry", "true")], Verdict::Retry),
        (400, &[("Stripe-Should-Retry", " True"), soon], hinted),
        (503, &[("x-should-retry", "false"), soon], Verdict::Stop),
        (
            403,
            &[("stripe-should-retry", "false"), soon],
            Verdict::Stop,
        ),
        (503, &[("x-should-retry", "perhaps")], Verdict::Retry),
        (403, &[soon], hinted),
        (413, &[soon], hinted),
        (403, &[("server", "any")], Verdict::Stop),
        (404, &[soon], Verdict::Stop),
    ];
    for (status, headers, verdict) in cases {
        assert_eq!(
            Transient::classify(&error(status, headers)),
            Some(verdict),
            "{status} with {headers:?}"
        );
    }
    assert_eq!(
        Transient::classify(&HttpError::new(403).retry_after("7")),
        Some(Verdict::Stop)
    );
}

#[both]
async fn a_bare_attribute_heeds_them_and_a_quota_does_not_open_the_breaker() {
    #[retry(max = 9, jitter = "none", breaker = "api")]
    async fn get(status: u16, headers: &[(&str, &str)]) -> anyhow::Result<()> {
        Err(error(status, headers).into())
    }
    let sandbox = Sandbox::enter();
    get(503, &[("x-should-retry", "false")]).await.unwrap_err();
    get(403, &[NONE_LEFT, ("x-ratelimit-reset", "60")])
        .await
        .unwrap_err();
    assert_eq!(
        (sandbox.waits(), Breaker::named("api").state()),
        (vec![secs(60); 9], BreakerState::Closed)
    );
}

#[test]
fn it_keeps_no_other_header() {
    let shown = format!(
        "{:?}",
        error(429, &[("set-cookie", "secret"), ("retry-after-ms", "5")])
    );
    assert_eq!(
        shown,
        r#"HttpError { status: 429, retry_after: None, date: None, retry-after-ms: "5" }"#
    );
    assert_eq!(
        format!("{:?}", HttpError::new(429)),
        "HttpError { status: 429, retry_after: None, date: None }"
    );
}
