//! The statistics.

use retry_runtime::events::Reason;
use retry_runtime::http::HttpError;
use retry_runtime::{Breaker, BreakerConfig, BreakerState, Budget, BudgetConfig, stats};
use serde_json::json;
use support::*;

#[alone]
#[test]
fn a_snapshot_has_every_figure_as_fields_as_a_table_and_through_serde() {
    #[retry(
        name = "get",
        max = 2,
        base = "1s",
        jitter = "none",
        breaker = "api",
        budget = "api",
        keep(statuses)
    )]
    fn get(sandbox: &Sandbox, statuses: &mut Vec<u16>) -> anyhow::Result<()> {
        sandbox.advance(ms(10));
        statuses
            .pop()
            .map_or(Ok(()), |status| Err(HttpError::new(status).into()))
    }
    stats::enable();
    let sandbox = Sandbox::enter();
    Breaker::named("api").configure(BreakerConfig::new().failures(5).cooldown(secs(30)));
    Budget::named("api").configure(BudgetConfig::new().ratio(0.0).min_calls(6));
    let calls: [&[u16]; 8] = [
        &[],
        &[],
        &[503],
        &[404],
        &[502, 502, 502],
        &[500],
        &[504],
        &[],
    ];
    let _ = calls.map(|statuses| get(&sandbox, &mut statuses.to_vec()));
    sandbox.advance(secs(7));

    let snapshot = stats::snapshot();
    let get = snapshot.function("get").unwrap();
    assert_eq!(
        (
            get.calls,
            get.attempts,
            get.successes,
            get.retried,
            get.recovered
        ),
        (8, 10, 3, 2, 1)
    );
    let reasons = [
        Reason::Permanent,
        Reason::Exhausted,
        Reason::BreakerOpen,
        Reason::Budget,
        Reason::Rejected,
    ];
    assert_eq!(get.failures, reasons.map(|reason| (reason, 1)).into());
    assert_eq!(
        (get.retried_share, get.recovered_share, get.waited),
        (Some(0.25), Some(0.5), secs(4))
    );
    assert_eq!(
        (
            get.mean_latency_without_retries,
            get.mean_latency_with_retries
        ),
        (Some(ms(10)), Some(ms(2025)))
    );
    let recent: Vec<_> = get
        .recent_failures
        .iter()
        .map(|f| (f.attempt, f.wait, f.error.status.unwrap()))
        .collect();
    assert_eq!(
        recent,
        [
            (1, Some(secs(1)), 502),
            (2, Some(secs(2)), 502),
            (3, None, 502),
            (1, None, 500),
            (1, None, 504)
        ]
    );
    assert_eq!(snapshot.breakers[0].state, BreakerState::Open);

    let table = snapshot.to_string();
    let expected = "\
function  calls  attempts  ok  retried  recovered  waited  mean, 1 try  mean, retried  failures
get       8      10        3   25.0%    50.0%      4.0s    10.0ms       2.0s           1 \
                    permanent, 1 exhausted, 1 breaker_open, 1 budget, 1 rejected

breaker  state  open keys  openings  time open  failures in a row
api      open   0          1         7.0s       5

budget  granted  refused
api     3        1

failed attempt of  time";
    assert!(
        table.starts_with(expected) && table.ends_with("1        -     HTTP status 504\n"),
        "{table}"
    );

    let json = serde_json::to_value(&snapshot).unwrap();
    let breaker = json!({"name": "api", "state": "open", "open_keys": 0, "openings": 1, "time_open": 7.0, "failures_in_a_row": 5});
    assert_eq!(
        (&json["breakers"], &json["budgets"]),
        (
            &json!([breaker]),
            &json!([{"name": "api", "granted": 3, "refused": 1}])
        )
    );
    let get = &json["functions"][0];
    assert_eq!(
        (
            &get["failures"]["breaker_open"],
            &get["mean_latency_with_retries"]
        ),
        (&json!(1), &json!(2.025))
    );
    assert!(get["recent_failures"][0]["time"].as_f64().unwrap() > 1.7e9);

    // The statistics belong to the process, so a test running beside this one would show in its
    // table.
    time_open_covers_every_key_and_stops_on_closing();
}

fn time_open_covers_every_key_and_stops_on_closing() {
    #[retry(max = 0, breaker = breaker, key = key)]
    fn call(breaker: &Breaker, key: u8, answer: Option<()>) -> Option<()> {
        answer
    }
    let (sandbox, breaker) = (Sandbox::enter(), Breaker::named("hosts"));
    breaker.configure(BreakerConfig::new().failures(1));
    call(&breaker, 1, None);
    call(&breaker, 2, None);
    assert_eq!(stats::snapshot().breakers[0].open_keys, 2);
    sandbox.advance(secs(40));
    call(&breaker, 1, Some(()));
    call(&breaker, 2, Some(()));
    sandbox.advance(secs(100));
    let figures = stats::snapshot().breakers.remove(0);
    assert_eq!(
        (
            figures.open_keys,
            figures.openings,
            figures.time_open,
            figures.failures_in_a_row
        ),
        (0, 2, secs(40), 0)
    );
}

#[alone]
#[test]
fn a_limiter_has_a_table_of_its_own() {
    let _sandbox = Sandbox::enter();
    api_limiter(retry_runtime::LimiterConfig::new().queue_timeout(secs(3))).pause(secs(2));
    retrying!(limiter = "api", || Some(()));
    retry_runtime::Limiter::named("api").pause(secs(9));
    retrying!(limiter = "api", || Some(()));
    let expected = "limiter  concurrency  in flight  waiting  waited  refused  pauses\napi      \
                    20           0          0        2.0s    1        2\n";
    assert_eq!(stats::snapshot().to_string(), expected);
}
