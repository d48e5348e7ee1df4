//! The metrics, as a real exporter prints them, and the alert rules that read them.

use std::collections::BTreeSet;

use metrics_exporter_prometheus::PrometheusBuilder;
use retry_runtime::{Breaker, BreakerConfig};
use support::*;

/// The scrape after a success, a recovery, and an outage for one key.
fn scrape() -> String {
    #[retry(name = "get", max = 2, base = "1s", jitter = "none", breaker = "api", key = host, budget = "api")]
    fn get(host: &str, flaky: &Flaky) -> std::io::Result<u32> {
        flaky
            .call()
            .map_err(|_| std::io::Error::other(format!("{host} is down")))
    }
    let recorder = PrometheusBuilder::new()
        .set_buckets(&[0.5, 5.0])
        .unwrap()
        .build_recorder();
    metrics::with_local_recorder(&recorder, || {
        retry_runtime::metrics::install();
        let _sandbox = Sandbox::enter();
        Breaker::named("api").configure(BreakerConfig::new().failures(4));
        let _ = [0, 1, 9, 9, 9].map(|failures| get("secret.example", &Flaky::failing(failures)));
    });
    recorder.handle().render()
}

#[alone]
#[test]
fn every_metric_has_its_labels_and_its_value() {
    let (scrape, io) = (scrape(), std::any::type_name::<std::io::Error>());
    let calls = |labels: &str| format!(r#"retry_calls_total{{function="get",{labels}}} 1"#);
    let expected = [
        calls(r#"outcome="success",retried="false",reason="success",error_type="none""#),
        calls(r#"outcome="success",retried="true",reason="success",error_type="none""#),
        calls(&format!(
            r#"outcome="failure",retried="true",reason="exhausted",error_type="{io}""#
        )),
        calls(&format!(
            r#"outcome="failure",retried="false",reason="breaker_open",error_type="{io}""#
        )),
        calls(r#"outcome="failure",retried="false",reason="rejected",error_type="none""#),
        format!(r#"retry_retries_total{{function="get",error_type="{io}"}} 3"#),
    ];
    let more = [
        r#"retry_attempts_total{function="get"} 7"#,
        r#"retry_call_duration_seconds_bucket{function="get",outcome="success",retried="true",le="0.5"} 0"#,
        r#"retry_call_duration_seconds_sum{function="get",outcome="failure",retried="true"} 3"#,
        r#"retry_wait_duration_seconds_sum{function="get"} 4"#,
        r#"retry_consecutive_failures{function="get"} 5"#,
        r#"retry_breaker_open{breaker="api"} 1"#,
        r#"retry_breaker_consecutive_failures{breaker="api"} 4"#,
        r#"retry_breaker_transitions_total{breaker="api",state="open"} 1"#,
        r#"retry_budget_requests_total{budget="api",outcome="granted"} 3"#,
    ];
    for line in expected.iter().map(String::as_str).chain(more) {
        assert!(
            scrape.lines().any(|real| real == line),
            "no {line} in\n{scrape}"
        );
    }
    assert_eq!(scrape.matches("# HELP").count(), 10);
    assert!(
        !scrape.contains("secret"),
        "a key or an error's text became a label"
    );
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

#[alone]
#[test]
fn every_metric_and_label_that_the_rules_use_is_exported() {
    const PROMQL: [&str; 7] = [
        "sum",
        "by",
        "rate",
        "increase",
        "offset",
        "or",
        "last_over_time",
    ];
    let rules: serde_json::Value =
        serde_norway::from_str(include_str!("../../../../alerts/rules.yml")).unwrap();
    let (rules, scrape) = (rules["groups"][0]["rules"].as_array().unwrap(), scrape());
    assert_eq!(rules.len(), 4);
    for rule in rules {
        let (expr, summary) = (
            rule["expr"].as_str().unwrap(),
            rule["annotations"]["summary"].as_str().unwrap(),
        );
        let names = words(expr)
            .filter(|word| !word.starts_with(char::is_numeric) && !PROMQL.contains(word));
        let in_summary = summary
            .split("$labels.")
            .skip(1)
            .filter_map(|rest| words(rest).next());
        let (metrics, labels): (BTreeSet<_>, BTreeSet<_>) = names
            .chain(in_summary)
            .partition(|w| w.starts_with("retry_"));
        assert!(!metrics.is_empty() && !labels.is_empty());
        for metric in metrics {
            let series = scrape
                .lines()
                .filter_map(|line| line.strip_prefix(metric)?.strip_prefix('{'));
            let exported: BTreeSet<_> = series.flat_map(words).collect();
            assert!(
                labels.is_subset(&exported),
                "{metric} lacks one of {labels:?}"
            );
        }
    }
}

#[alone]
#[test]
fn the_gauges_end_at_the_true_state_after_a_race_and_after_keys_are_dropped() {
    #[retry(max = 9, base = "0s", breaker = "api", key = host)]
    fn fail(host: u32) -> Option<()> {
        None
    }
    let (handle, breaker) = (
        PrometheusBuilder::new().install_recorder().unwrap(),
        Breaker::named("api"),
    );
    retry_runtime::metrics::install();
    let shows = |open: u64| {
        handle
            .render()
            .contains(&format!("retry_breaker_open{{breaker=\"api\"}} {open}\n"))
    };
    for _ in 0..200 {
        std::thread::scope(|threads| {
            for _ in 0..3 {
                threads.spawn(|| {
                    (0..10).for_each(|_| (breaker.force_open(), breaker.force_closed()).1)
                });
            }
        });
        assert!(shows(0));
    }
    breaker.reset();
    assert!((0..5).all(|host| fail(host).is_none()) && shows(5));
    breaker.configure(BreakerConfig::new().max_keys(2));
    assert!(shows(2));
}

#[alone]
#[test]
fn a_limiters_figures_follow_it_and_those_of_namesakes_add_up() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let read = |metrics: &[&str]| {
        let scrape = recorder.handle().render();
        let value = |metric| {
            scrape.lines().find_map(|line| {
                line.strip_prefix(&format!("retry_limiter_{metric}{{limiter=\"api\"}} "))
            })
        };
        Vec::from_iter(
            metrics
                .iter()
                .map(|metric| value(metric).unwrap().parse::<f64>().unwrap()),
        )
    };
    let gauges = || read(&["concurrency", "in_flight", "waiting"]);
    metrics::with_local_recorder(&recorder, || {
        let (_sandbox, config) = (
            Sandbox::enter(),
            retry_runtime::LimiterConfig::new()
                .concurrency(1)
                .max_queue(1),
        );
        let named = api_limiter(config);
        retry_runtime::metrics::install();
        assert_eq!(
            (gauges(), read(&["refused_total", "pauses_total"])),
            (vec![1.0, 0.0, 0.0], vec![0.0, 0.0])
        );
        named.pause(secs(2));
        retrying!(limiter = "api", || Some(()));

        let own = retry_runtime::Limiter::new("api", config);
        let hang = || {
            Box::pin(retrying!(limiter = own, async || std::future::pending::<
                Option<()>,
            >()
            .await))
        };
        let mut calls = [hang(), hang(), hang()];
        calls
            .iter_mut()
            .for_each(|call| _ = poll_once(call.as_mut()));
        assert_eq!(gauges(), [2.0, 1.0, 1.0]);
        drop((calls, own));
        assert_eq!(gauges(), [1.0, 0.0, 0.0]);
        let totals = [
            "refused_total",
            "pauses_total",
            "wait_duration_seconds_sum",
            "wait_duration_seconds_count",
        ];
        assert_eq!(read(&totals), [1.0, 1.0, 2.0, 2.0]);
    });
}

#[alone]
#[test]
fn a_limiter_shows_its_keys_and_those_that_it_has_slowed_down() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let shows = |keys: u32, lowered: u32| {
        let lines = [
            format!("_keys{{limiter=\"api\"}} {keys}"),
            format!("_lowered_keys{{limiter=\"api\"}} {lowered}"),
        ];
        lines.iter().all(|line| {
            recorder
                .handle()
                .render()
                .contains(&format!("retry_limiter{line}\n"))
        })
    };
    metrics::with_local_recorder(&recorder, || {
        let (_sandbox, limiter) = (
            Sandbox::enter(),
            api_limiter(retry_runtime::LimiterConfig::new()),
        );
        retry_runtime::metrics::install();
        for host in 0..3 {
            let answer = || {
                if host == 0 {
                    Err(std::io::Error::from(std::io::ErrorKind::TimedOut))
                } else {
                    Ok(())
                }
            };
            _ = retrying!(max = 0, limiter = "api", limiter_key = host, || answer());
        }
        assert!(shows(3, 1));
        limiter.configure(retry_runtime::LimiterConfig::new().max_keys(2));
        assert!(shows(2, 0));
    });
}

#[alone]
#[test]
fn a_call_in_doubt_leaves_its_time() {
    let recorder = metrics_exporter_prometheus::PrometheusBuilder::new().build_recorder();
    let before = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    metrics::with_local_recorder(&recorder, || {
        retry_runtime::metrics::install();
        let lost = || Err::<(), _>(std::io::Error::from(std::io::ErrorKind::TimedOut));
        retrying!(name = "pay", || commit!(lost())).unwrap_err();
    });
    let scrape = recorder.handle().render();
    let series = r#"retry_last_in_doubt_timestamp_seconds{function="pay"} "#;
    let time = scrape
        .lines()
        .find_map(|line| line.strip_prefix(series))
        .unwrap();
    assert!(time.parse::<f64>().unwrap() >= before.floor());
}
