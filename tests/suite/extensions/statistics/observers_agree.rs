//! The `observe` example from 8 threads: the log, the snapshot and the scrape all agree with the
//! service.

#[path = "../../../../examples/operations/observe.rs"]
#[expect(dead_code, reason = "its `main`")]
mod example;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use retry_runtime::stats;
use serde_json::Value;
use support::*;

#[alone]
#[test]
fn the_totals_agree() {
    let (log, served) = (Shared::default(), Arc::<example::Served>::default());
    let writer = log.clone();
    let json = tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_max_level(tracing::Level::DEBUG);
    json.with_writer(move || writer.clone()).init();
    let (metrics, shop) = (
        example::watch().unwrap(),
        example::flaky_shop(served.clone()).unwrap(),
    );
    let sandbox = Sandbox::enter();
    let handle = sandbox.handle();
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| {
                let inside = handle.enter();
                for _ in 0..250 {
                    let _ = example::price(shop);
                    inside.advance(ms(500));
                }
            });
        }
    });
    let (calls, requests, successes) = (
        2_000,
        served.requests.load(SeqCst),
        served.successes.load(SeqCst),
    );

    let snapshot = stats::snapshot();
    let price = snapshot.function("shop::price").unwrap();
    assert_eq!(
        (price.calls, price.attempts, price.successes),
        (calls, requests, successes)
    );

    let scrape = example::http_server::get(metrics, "/metrics").unwrap();
    let sum = |metric: &str, label: &str| -> u64 {
        let series = scrape
            .lines()
            .filter(|line| line.starts_with(metric) && line.contains(label));
        series
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum()
    };
    let scraped = (
        sum("retry_calls_total", ""),
        sum("retry_attempts_total", ""),
        sum("retry_calls_total", r#"outcome="success""#),
    );
    assert_eq!(scraped, (calls, requests, successes));

    let lines: Vec<Value> = String::from_utf8(log.take())
        .unwrap()
        .lines()
        .map(|l| serde_json::from_str(l).unwrap())
        .collect();
    let count =
        |field: &str, value: &str| lines.iter().filter(|line| line[field] == value).count() as u64;
    let (retries, gave_up) = (count("event", "retry"), count("event", "gave_up"));
    assert_eq!(
        (
            calls + retries - count("reason", "rejected"),
            calls - gave_up
        ),
        (requests, successes)
    );
    assert_eq!(
        (
            count("event", "recovered"),
            sum("retry_retries_total", ""),
            snapshot.budgets[0].granted
        ),
        (price.recovered, retries, retries)
    );
    assert!(price.recovered > 0 && gave_up > 0);
}
