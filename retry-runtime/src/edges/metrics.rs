//! Reports to the recorder of the `metrics` crate, under Prometheus' naming conventions.
//!
//! Every name starts with `retry_`; `docs/watching.md` lists them with their labels. A breaker's key and an error's
//! text are never labels.
//!
//! ```
//! // Install your exporter first, such as `metrics-exporter-prometheus`.
//! retry_runtime::metrics::install();
//! ```

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use ::metrics::{Unit, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};

use crate::events::guards::{BreakerState, LimiterGauges, LimiterNews, WatchedBreaker};
use crate::events::sinks::{self, Function};
use crate::events::{ErrorInfo, Event, Reason};
use crate::guards::breaker::Breaker;
use crate::guards::limiter::Limiter;
use crate::platform::sync::lock;

const CALLS: &str = "retry_calls_total";
const ATTEMPTS: &str = "retry_attempts_total";
const RETRIES: &str = "retry_retries_total";
const CALL_DURATION: &str = "retry_call_duration_seconds";
const WAIT_DURATION: &str = "retry_wait_duration_seconds";
const FAILURES: &str = "retry_consecutive_failures";
const BREAKER_OPEN: &str = "retry_breaker_open";
const BREAKER_FAILURES: &str = "retry_breaker_consecutive_failures";
const BREAKER_TRANSITIONS: &str = "retry_breaker_transitions_total";
const BUDGET_REQUESTS: &str = "retry_budget_requests_total";
const HEDGES: &str = "retry_hedges_total";
/// In the order of [`LimiterGauges`].
const LIMITER_GAUGES: [&str; 3] = ["retry_limiter_concurrency", "retry_limiter_in_flight", "retry_limiter_waiting"];
const LIMITER_WAIT: &str = "retry_limiter_wait_duration_seconds";
const LIMITER_REFUSED: &str = "retry_limiter_refused_total";
const LIMITER_PAUSES: &str = "retry_limiter_pauses_total";

/// Starts reporting. Call it after installing the recorder, so that the recorder gets the descriptions too.
///
/// ```
/// retry_runtime::metrics::install();
/// ```
pub fn install() {
    describe_counter!(CALLS, "Calls that ended");
    describe_counter!(ATTEMPTS, "Attempts made by the calls that ended");
    describe_counter!(RETRIES, "Retries that were scheduled");
    describe_histogram!(CALL_DURATION, Unit::Seconds, "Duration of calls that made an attempt, waits included");
    describe_histogram!(WAIT_DURATION, Unit::Seconds, "Waits between attempts");
    describe_gauge!(FAILURES, "Failed and refused attempts since the service last answered");
    describe_gauge!(BREAKER_OPEN, "1 if the breaker is open or half-open, plus the number of its keys that are");
    describe_gauge!(BREAKER_FAILURES, "Failed attempts through the breaker since the last that succeeded");
    describe_counter!(BREAKER_TRANSITIONS, "Changes of the breaker or its keys, by the new state");
    describe_counter!(BUDGET_REQUESTS, "Retries that the budget granted or refused");
    describe_counter!(HEDGES, "Hedges that were due, by what came of them");
    describe_gauge!(LIMITER_GAUGES[0], "The limit for calls without a key; 0 if only a rate is set");
    describe_gauge!(LIMITER_GAUGES[1], "Permits that are out");
    describe_gauge!(LIMITER_GAUGES[2], "Calls in the queue");
    describe_histogram!(LIMITER_WAIT, Unit::Seconds, "Time in the queue of each attempt that was admitted");
    describe_counter!(LIMITER_REFUSED, "Calls that the limiter refused");
    describe_counter!(LIMITER_PAUSES, "Pauses of the limiter or its keys");
    sinks::METRICS.register(record, |function, outcome| {
        counter!(HEDGES, "function" => function.name(), "outcome" => outcome.as_str()).increment(1);
    });
    sinks::LIMITER_METRICS.get_or_init(|| record_limiter);
    Limiter::all().iter().for_each(Limiter::report);
    Breaker::all().iter().for_each(|breaker| set_gauges(&breaker.without_key()));
}

fn record(event: &Event, _: Option<&'static Function>, breaker: Option<&dyn WatchedBreaker>) {
    let error_type = |error: &Option<ErrorInfo>| error.as_ref().map_or("none", |error| error.type_name);
    match *event {
        Event::Retry { name, wait, ref error, .. } => {
            counter!(RETRIES, "function" => name, "error_type" => error_type(error)).increment(1);
            histogram!(WAIT_DURATION, "function" => name).record(wait);
            note_streak(name, error.is_some());
        }
        Event::End { name, reason, attempts, elapsed, ref error, .. } => {
            let outcome = if reason == Reason::Success { "success" } else { "failure" };
            let retried = if attempts > 1 { "true" } else { "false" };
            let labels = [("function", name), ("outcome", outcome), ("retried", retried)];
            let details = [("reason", reason.as_str()), ("error_type", error_type(error))];
            counter!(CALLS, &[&labels[..], &details[..]].concat()).increment(1);
            counter!(ATTEMPTS, "function" => name).increment(attempts.into());
            if attempts > 0 {
                histogram!(CALL_DURATION, &labels).record(elapsed);
            }
            match reason {
                Reason::Cancelled | Reason::Panicked | Reason::Shutdown | Reason::Limited => {}
                Reason::Permanent => note_streak(name, false),
                _ => note_streak(name, error.is_some() || reason == Reason::Rejected),
            }
        }
        Event::Breaker { ref name, to, .. } => {
            counter!(BREAKER_TRANSITIONS, "breaker" => name.clone(), "state" => to.as_str()).increment(1);
        }
        Event::Budget { ref name, granted } => {
            let outcome = if granted { "granted" } else { "refused" };
            counter!(BUDGET_REQUESTS, "budget" => name.clone(), "outcome" => outcome).increment(1);
        }
        Event::Limiter { ref name, .. } => counter!(LIMITER_PAUSES, "limiter" => name.clone()).increment(1),
    }
    breaker.into_iter().for_each(set_gauges);
}

fn record_limiter(name: &Arc<str>, news: &LimiterNews) {
    static SUMS: Mutex<BTreeMap<Arc<str>, LimiterGauges>> = Mutex::new(BTreeMap::new());
    let read = || lock(&SUMS).get(name).copied().unwrap_or_default();
    let mut sums = lock(&SUMS);
    let is_new = !sums.contains_key(name);
    let sum = sums.entry(name.clone()).or_default();
    *sum = std::array::from_fn(|at| sum[at] + news.gauges[at]);
    if *sum == LimiterGauges::default() && news.gauges[0] != 0 {
        sums.remove(name);
    }
    drop(sums);
    for (at, gauge) in LIMITER_GAUGES.into_iter().enumerate().filter(|(at, _)| is_new || news.gauges[*at] != 0) {
        set_latest(|| read()[at], |value| gauge!(gauge, "limiter" => name.clone()).set(value as f64));
    }
    if is_new {
        counter!(LIMITER_PAUSES, "limiter" => name.clone()).increment(0);
    }
    if is_new || news.refused {
        counter!(LIMITER_REFUSED, "limiter" => name.clone()).increment(news.refused.into());
    }
    news.waited.inspect(|waited| histogram!(LIMITER_WAIT, "limiter" => name.clone()).record(*waited));
}

fn note_streak(function: &'static str, failed: bool) {
    let streak = gauge!(FAILURES, "function" => function);
    if failed { streak.increment(1) } else { streak.set(0) }
}

fn set_gauges(breaker: &dyn WatchedBreaker) {
    let read = || {
        let stats = breaker.stats();
        (u64::from(stats.state != BreakerState::Closed) + stats.open_keys, stats.failures_in_a_row)
    };
    set_latest(read, |(open, failures)| {
        gauge!(BREAKER_OPEN, "breaker" => breaker.name().clone()).set(open as f64);
        gauge!(BREAKER_FAILURES, "breaker" => breaker.name().clone()).set(failures as f64);
    });
}

/// Another thread's newer value may land between our read and our write, so this looks again. A thread that loops here
/// changes nothing meanwhile, so they all come to an end.
fn set_latest<T: Copy + PartialEq>(read: impl Fn() -> T, set: impl Fn(T)) {
    let mut value = read();
    loop {
        set(value);
        if std::mem::replace(&mut value, read()) == value {
            break;
        }
    }
}
