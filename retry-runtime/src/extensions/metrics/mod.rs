//! Turns events into metrics.

mod guards;
mod labels;

use std::sync::Once;
use std::time::UNIX_EPOCH;

use ::metrics::{
    Unit, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram,
};

pub(crate) use guards::record_breaker;

use self::guards::LIMITER_PAUSES;
use self::labels::{label, shared_label};
use crate::engine::events::{ErrorInfo, Event, EventRef, Reason, observers};
use crate::engine::scope::onlooker::Onlooker;
use crate::engine::switches::Switch;
use crate::engine::time::host;

const CALLS: &str = "retry_calls_total";
const ATTEMPTS: &str = "retry_attempts_total";
const RETRIES: &str = "retry_retries_total";
const CALL_DURATION: &str = "retry_call_duration_seconds";
const WAIT_DURATION: &str = "retry_wait_duration_seconds";
const FAILURES: &str = "retry_consecutive_failures";
const LAST_IN_DOUBT: &str = "retry_last_in_doubt_timestamp_seconds";
const BREAKER_TRANSITIONS: &str = "retry_breaker_transitions_total";
const BUDGET_REQUESTS: &str = "retry_budget_requests_total";
const HEDGES: &str = "retry_hedges_total";

pub(crate) fn install() {
    static ADDED: Once = Once::new();
    describe();
    ADDED.call_once(|| observers::add(record));
    Switch::Observers.set(true);
    Switch::QueueGauges.set(true);
}

fn describe() {
    describe_counter!(CALLS, "Calls that ended");
    describe_counter!(ATTEMPTS, "Attempts made by the calls that ended");
    describe_counter!(RETRIES, "Retries that were scheduled");
    describe_histogram!(
        CALL_DURATION,
        Unit::Seconds,
        "Duration of calls that made an attempt, waits included"
    );
    describe_histogram!(WAIT_DURATION, Unit::Seconds, "Waits between attempts");
    describe_gauge!(
        FAILURES,
        "Failed and refused attempts since the service last answered"
    );
    describe_gauge!(
        LAST_IN_DOUBT,
        Unit::Seconds,
        "Unix time of the last call that ended in doubt"
    );
    describe_counter!(
        BREAKER_TRANSITIONS,
        "Changes of the breaker or its keys, by the new state"
    );
    describe_counter!(
        BUDGET_REQUESTS,
        "Retries that the budget granted or refused"
    );
    describe_counter!(HEDGES, "Hedges that were due, by what came of them");
    describe_counter!(LIMITER_PAUSES, "Pauses of the limiter or its keys");
    guards::describe();
}

fn record(borrowed: &EventRef<'_>, event: Option<&Event>) {
    if let Some(event) = event {
        Onlooker::Recorder.run(&mut || count(event));
    }
    match *borrowed {
        EventRef::Retry { call, .. } | EventRef::End { call, .. } => {
            if let Some(breaker) = call.breaker {
                record_breaker(breaker);
            }
        }
        EventRef::Breaker { breaker, .. } => record_breaker(breaker),
        EventRef::BreakerDropped { name, id, is_named } => {
            guards::forget_breaker(name, id, is_named)
        }
        EventRef::Queue(limiter, ref change) => guards::record_limiter(limiter, change),
        _ => {}
    }
}

fn count(event: &Event) {
    let error_type =
        |error: &Option<ErrorInfo>| error.as_ref().map_or("none", |error| error.type_name);
    match *event {
        Event::Retry {
            name,
            wait,
            ref error,
            ..
        } => {
            counter!(RETRIES, "function" => label(name), "error_type" => error_type(error))
                .increment(1);
            histogram!(WAIT_DURATION, "function" => label(name)).record(wait);
            note_streak(name, error.is_some());
        }
        Event::End {
            name,
            reason,
            attempts,
            elapsed,
            ref error,
            ..
        } => {
            let outcome = if reason == Reason::Success {
                "success"
            } else {
                "failure"
            };
            let retried = if attempts > 1 { "true" } else { "false" };
            let labels = [
                ("function", name),
                ("outcome", outcome),
                ("retried", retried),
            ]
            .map(|(key, value)| (key, label(value)));
            let details = [
                ("reason", reason.as_str()),
                ("error_type", error_type(error)),
            ]
            .map(|(key, value)| (key, label(value)));
            counter!(CALLS, &[&labels[..], &details[..]].concat()).increment(1);
            counter!(ATTEMPTS, "function" => label(name)).increment(attempts.into());
            if attempts > 0 {
                histogram!(CALL_DURATION, &labels).record(elapsed);
            }
            if reason == Reason::InDoubt {
                // A counter that is 1 before a restart and 1 after it would look unchanged.
                let now = host::date().duration_since(UNIX_EPOCH).unwrap_or_default();
                gauge!(LAST_IN_DOUBT, "function" => label(name)).set(now);
            }
            match reason {
                Reason::Cancelled | Reason::Panicked | Reason::Shutdown => {}
                Reason::Permanent => note_streak(name, false),
                Reason::Rejected => note_streak(name, true),
                // Only a breaker's refusal says anything about the service.
                _ if reason.is_refusal() => {}
                _ => note_streak(name, error.is_some()),
            }
        }
        Event::Hedge { name, outcome, .. } => {
            counter!(HEDGES, "function" => label(name), "outcome" => outcome.as_str()).increment(1);
        }
        Event::Breaker { ref name, to, .. } => {
            counter!(BREAKER_TRANSITIONS, "breaker" => shared_label(name), "state" => to.as_str())
                .increment(1);
        }
        Event::Budget { ref name, granted } => {
            let outcome = if granted { "granted" } else { "refused" };
            counter!(BUDGET_REQUESTS, "budget" => shared_label(name), "outcome" => outcome)
                .increment(1);
        }
        Event::Limiter { ref name, .. } => {
            counter!(LIMITER_PAUSES, "limiter" => shared_label(name)).increment(1)
        }
    }
}

fn note_streak(function: &'static str, failed: bool) {
    let streak = gauge!(FAILURES, "function" => label(function));
    if failed {
        streak.increment(1)
    } else {
        streak.set(0)
    }
}
