//! Reports to the recorder of the `metrics` crate, under Prometheus' naming conventions.
//!
//! Every name starts with `retry_`; `docs/watching.md` lists them with their labels. A breaker's key and an error's
//! text are never labels.
//!
//! ```
//! // Install your exporter first, such as `metrics-exporter-prometheus`.
//! retry_runtime::metrics::install();
//! ```

use ::metrics::{Unit, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};

use crate::events::guards::{BreakerState, WatchedBreaker};
use crate::events::sinks::{self, Function};
use crate::events::{ErrorInfo, Event, Reason};
use crate::guards::breaker::Breaker;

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
    sinks::METRICS.register(record);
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
                Reason::Cancelled | Reason::Panicked | Reason::Shutdown => {}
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
    }
    breaker.into_iter().for_each(set_gauges);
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
    let (mut open, mut failures) = read();
    // Another thread's newer value may land between our read and our write, so look again. A thread that loops here
    // changes nothing meanwhile, so they all come to an end.
    loop {
        gauge!(BREAKER_OPEN, "breaker" => breaker.name().clone()).set(open as f64);
        gauge!(BREAKER_FAILURES, "breaker" => breaker.name().clone()).set(failures as f64);
        let written = (open, failures);
        (open, failures) = read();
        if (open, failures) == written {
            break;
        }
    }
}
