//! Reports to the recorder of the `metrics` crate, under Prometheus' naming conventions.
//!
//! Every name starts with `retry_`; The [guide](crate::guide::watching#metrics) lists them with their labels. A breaker's key and an error's
//! text are never labels.
//!
//! ```
//! // Install your exporter first, such as `metrics-exporter-prometheus`.
//! retry_runtime::metrics::install();
//! ```

mod guards;

use std::sync::Arc;

use ::metrics::{SharedString, Unit, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};

use crate::classify::text::{escaped, is_control};
use crate::events::{ErrorInfo, Event, Reason, sinks};
use crate::platform::watcher::Watcher;

const CALLS: &str = "retry_calls_total";
const ATTEMPTS: &str = "retry_attempts_total";
const RETRIES: &str = "retry_retries_total";
const CALL_DURATION: &str = "retry_call_duration_seconds";
const WAIT_DURATION: &str = "retry_wait_duration_seconds";
const FAILURES: &str = "retry_consecutive_failures";
const BREAKER_TRANSITIONS: &str = "retry_breaker_transitions_total";
const BUDGET_REQUESTS: &str = "retry_budget_requests_total";
const HEDGES: &str = "retry_hedges_total";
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
    describe_counter!(BREAKER_TRANSITIONS, "Changes of the breaker or its keys, by the new state");
    describe_counter!(BUDGET_REQUESTS, "Retries that the budget granted or refused");
    describe_counter!(HEDGES, "Hedges that were due, by what came of them");
    describe_counter!(LIMITER_PAUSES, "Pauses of the limiter or its keys");
    sinks::METRICS.register(
        |event, _, breaker| {
            Watcher::Recorder.run(|| record(event));
            breaker.into_iter().for_each(guards::record_breaker);
        },
        |function, outcome| {
            let labels = [("function", label(function.name())), ("outcome", outcome.as_str().into())];
            Watcher::Recorder.run(|| counter!(HEDGES, &labels).increment(1));
        },
    );
    guards::install();
}

fn record(event: &Event) {
    let error_type = |error: &Option<ErrorInfo>| error.as_ref().map_or("none", |error| error.type_name);
    match *event {
        Event::Retry { name, wait, ref error, .. } => {
            counter!(RETRIES, "function" => label(name), "error_type" => error_type(error)).increment(1);
            histogram!(WAIT_DURATION, "function" => label(name)).record(wait);
            note_streak(name, error.is_some());
        }
        Event::End { name, reason, attempts, elapsed, ref error, .. } => {
            let outcome = if reason == Reason::Success { "success" } else { "failure" };
            let retried = if attempts > 1 { "true" } else { "false" };
            let labels = [("function", name), ("outcome", outcome), ("retried", retried)]
                .map(|(key, value)| (key, label(value)));
            let details = [("reason", reason.as_str()), ("error_type", error_type(error))]
                .map(|(key, value)| (key, label(value)));
            counter!(CALLS, &[&labels[..], &details[..]].concat()).increment(1);
            counter!(ATTEMPTS, "function" => label(name)).increment(attempts.into());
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
            counter!(BREAKER_TRANSITIONS, "breaker" => shared_label(name), "state" => to.as_str()).increment(1);
        }
        Event::Budget { ref name, granted } => {
            let outcome = if granted { "granted" } else { "refused" };
            counter!(BUDGET_REQUESTS, "budget" => shared_label(name), "outcome" => outcome).increment(1);
        }
        Event::Limiter { ref name, .. } => counter!(LIMITER_PAUSES, "limiter" => shared_label(name)).increment(1),
    }
}

fn note_streak(function: &'static str, failed: bool) {
    let streak = gauge!(FAILURES, "function" => label(function));
    if failed { streak.increment(1) } else { streak.set(0) }
}

/// Not every exporter escapes a line break.
fn label(name: &'static str) -> SharedString {
    escaped(name).into()
}

fn shared_label(name: &Arc<str>) -> SharedString {
    if name.contains(is_control) { escaped(name).into_owned().into() } else { name.clone().into() }
}
