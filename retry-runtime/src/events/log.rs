//! The log lines. A field is only computed if the line is wanted, and one that does not apply is left out.

use std::time::Duration;

use tracing::Level;

use super::Reason;
use super::publish::{Ending, Scene};
use crate::BreakerState;

/// `tracing` needs the level as a constant.
macro_rules! call_line {
    ($level:expr, $event:literal, $scene:ident, $attempt:expr, $max:expr, $wait:expr, $reason:expr, $message:literal) => {
        tracing::event!(
            target: "retry_runtime",
            $level,
            event = $event,
            name = $scene.site.name,
            attempt = $attempt,
            max_attempts = $max,
            wait_ms = $wait.map(whole_millis),
            status = $scene.status,
            breaker = $scene.gate.map(|gate| gate.breaker.name()),
            breaker_state = $scene.gate.map(|gate| gate.state().as_str()),
            reason = $reason.map(Reason::as_str),
            // As a string, which subscribers escape: a line break in it cannot forge a log line.
            error = $scene.error_text(),
            injected = $scene.injected.then_some(true),
            $message
        )
    };
}

fn whole_millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

pub(super) fn retry(scene: &Scene<'_>, attempt: u32, max_attempts: u32, wait: Duration) {
    call_line!(Level::INFO, "retry", scene, attempt, max_attempts, Some(wait), None::<Reason>, "retrying");
}

pub(super) fn end(scene: &Scene<'_>, ending: &Ending) {
    let Ending { reason, attempts, max_attempts: max, .. } = *ending;
    let no_wait = None::<Duration>;
    match reason {
        // Nothing is known about these unless something is watching, and the log must not depend on that.
        Reason::Success | Reason::Cancelled | Reason::Panicked if max.is_none() => {}
        Reason::Success => {
            call_line!(Level::INFO, "recovered", scene, attempts, max, no_wait, None::<Reason>, "recovered")
        }
        Reason::Permanent | Reason::Rejected | Reason::Cancelled => {
            call_line!(Level::DEBUG, "gave_up", scene, attempts, max, no_wait, Some(reason), "gave up");
        }
        _ => call_line!(Level::WARN, "gave_up", scene, attempts, max, no_wait, Some(reason), "gave up"),
    }
}

pub(super) fn breaker(breaker: &str, state: BreakerState) {
    tracing::warn!(target: "retry_runtime", event = "breaker", breaker, breaker_state = state.as_str(), "breaker changed");
}

pub(crate) fn version_mismatch(error_type: &str) {
    tracing::warn!(
        target: "retry_runtime",
        event = "version_mismatch",
        error_type,
        "retry-runtime was built against another version of this driver and cannot read its error codes; \
         find the two with `cargo tree --duplicates`, and merge them with `cargo update --precise`"
    );
}

#[cfg(feature = "chaos")]
pub(crate) fn not_injected(name: &str) {
    tracing::warn!(
        target: "retry_runtime",
        event = "not_injected",
        name,
        "could not inject the fault: the function's error has no `From` for it, and there is no `chaos_error`"
    );
}
