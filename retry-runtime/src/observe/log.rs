//! The log lines. A field is only computed if the line is wanted, and one that does not apply is left out.

use std::fmt;
use std::time::Duration;

use tracing::Level;

use super::{Ending, News, Reason, Subject, Warning, cause, shortened};
use crate::error::blind_spot::BlindSpot;
use crate::error::chain::{Link, MOST_LINKS};
use crate::scope::watcher::Watcher;

macro_rules! log_line {
    ($($level_and_fields:tt)*) => {
        Watcher::Log.run(|| tracing::event!(target: "retry_runtime", $($level_and_fields)*))
    };
}

/// `tracing` needs the level as a constant.
macro_rules! call_line {
    ($level:expr, $event:literal, $subject:ident, $attempt:expr, $max:expr, $wait:expr, $reason:expr, $message:literal) => {
        log_line!(
            $level,
            event = $event,
            name = $subject.function.name(),
            attempt = $attempt,
            max_attempts = $max,
            wait_ms = $wait.map(whole_millis),
            status = $subject.failure.status,
            breaker = $subject.breaker.map(|breaker| &**breaker.name()),
            breaker_state = $subject.breaker.map(|breaker| breaker.state().as_str()),
            limiter = $subject.limiter,
            reason = $reason.map(Reason::as_str),
            // As a string, which subscribers escape: a line break in it cannot forge a log line.
            error = $subject.error_text(),
            cause = $subject.error.and_then(|error| cause::describe(&$subject.failure, error.chain)),
            fallback = $reason.filter(|reason| falls_back($subject, *reason)).map(|_| true),
            advice = $reason.and_then(advice),
            injected = $subject.injected.then_some(true),
            $message
        )
    };
}

fn advice(reason: Reason) -> Option<&'static str> {
    match reason {
        Reason::InDoubt => Some("a retry could repeat an effect; find out what happened in `on_doubt`"),
        Reason::Committed => Some(
            "a retry would repeat an effect; call `attempt.progressed()` once a retry would skip that work, or, in a function \
             whose attempts each do new work, write `worker = true`; on a transaction that only reads, write `idempotent = true`",
        ),
        _ => None,
    }
}

fn falls_back(subject: &Subject<'_>, reason: Reason) -> bool {
    let is_refusal = matches!(reason, Reason::Rejected | Reason::Limited);
    let gave_up = subject.error.is_some() && reason.is_giving_up();
    subject.has_fallback && (is_refusal || gave_up)
}

/// Apart and at trace level, since they may hold secrets that the error's own text hides.
fn sources(subject: &Subject<'_>, attempt: u32) {
    struct Sources<'a, 'call>(&'a Subject<'call>);
    impl fmt::Display for Sources<'_, '_> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            let mut sources = self.0.sources();
            sources.next().map_or(Ok(()), |first| write!(f, "{first}"))?;
            sources.try_for_each(|source| write!(f, ": {source}"))
        }
    }
    if subject.sources().next().is_some() {
        let name = subject.function.name();
        log_line!(Level::TRACE, event = "sources", name, attempt, sources = shortened(Sources(subject)), "sources");
    }
}

impl<'a> Subject<'a> {
    /// The chain starts with the error itself, unless its type hides that.
    fn sources(&self) -> impl Iterator<Item = Link<'a>> {
        let (head, is_itself) = self.error.map_or((None, false), |error| (error.chain, error.is_head_of_chain));
        std::iter::successors(head, |link| link.source()).take(MOST_LINKS).skip(is_itself.into())
    }
}

fn whole_millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

#[inline]
pub(super) fn write(news: &News<'_>) {
    match news {
        // Nothing is known about these unless something is watching, and the log must not depend on that.
        News::End(
            _,
            Ending { reason: Reason::Success | Reason::Cancelled | Reason::Panicked, was_retried: false, .. },
        ) => {}
        _ => write_line(news),
    }
}

fn write_line(news: &News<'_>) {
    match *news {
        News::Retry { subject, attempt, max_attempts, wait, warns } => {
            retry(subject, attempt, max_attempts, wait, warns)
        }
        News::End(subject, ref ending) => end(subject, ending),
        News::Hedge { function, outcome, reason, attempt, delay } => {
            let (name, wait_ms, outcome) = (function.name(), whole_millis(delay), outcome.as_str());
            log_line!(Level::DEBUG, event = "hedge", name, attempt, wait_ms, outcome, reason, "hedge");
        }
        News::Breaker { breaker, to, .. } => {
            let breaker = &**breaker.name();
            log_line!(Level::WARN, event = "breaker", breaker, breaker_state = to.as_str(), "breaker changed");
        }
        News::Pause { limiter, pause } => {
            log_line!(
                Level::INFO,
                event = "paused",
                limiter = &**limiter,
                wait_ms = whole_millis(pause),
                "limiter paused"
            );
        }
        News::Warning(ref warning) => warn(warning),
        News::BreakerDropped { .. } | News::Budget { .. } | News::Queue(..) => {}
    }
}

fn retry(subject: &Subject<'_>, attempt: u32, max_attempts: Option<u32>, wait: Duration, warns: bool) {
    if warns {
        call_line!(Level::WARN, "retry", subject, attempt, max_attempts, Some(wait), None::<Reason>, "retrying");
    } else {
        call_line!(Level::INFO, "retry", subject, attempt, max_attempts, Some(wait), None::<Reason>, "retrying");
    }
    sources(subject, attempt);
}

fn end(subject: &Subject<'_>, ending: &Ending) {
    let Ending { reason, attempts, max_attempts: max, .. } = *ending;
    let no_wait = None::<Duration>;
    let is_routine = match reason {
        Reason::Permanent | Reason::Rejected | Reason::Limited | Reason::Cancelled | Reason::Shutdown => true,
        _ => reason == Reason::Nested && subject.is_left_to_transaction,
    };
    match reason {
        Reason::Success => {
            call_line!(Level::INFO, "recovered", subject, attempts, max, no_wait, None::<Reason>, "recovered")
        }
        _ if is_routine => {
            call_line!(Level::DEBUG, "gave_up", subject, attempts, max, no_wait, Some(reason), "gave up");
        }
        _ => call_line!(Level::WARN, "gave_up", subject, attempts, max, no_wait, Some(reason), "gave up"),
    }
    sources(subject, attempts);
}

fn warn(warning: &Warning<'_>) {
    macro_rules! warning {
        ($event:literal, $($field:ident),*; $message:literal) => {
            log_line!(Level::WARN, event = $event, $($field,)* $message)
        };
    }
    match *warning {
        Warning::TooManyBreakerKeys { breaker, max_keys } => warning!("too_many_keys", breaker, max_keys;
            "the breaker had to forget a key that is in use, so not every key is protected; raise `max_keys`"),
        Warning::TooManyLimiterKeys { limiter, max_keys } => warning!("too_many_keys", limiter, max_keys;
            "the limiter had to forget a key that is paused or owes its rate, so not every key is held back; raise \
             `max_keys`"),
        Warning::Limited { limiter, in_flight, waiting, refused } => {
            warning!("limited", limiter, in_flight, waiting, refused; "the limiter is refusing calls");
        }
        Warning::Unread { function, error_type, blind_spot } => {
            let name = function.name();
            let advice = match blind_spot {
                BlindSpot::HiddenSource => {
                    "it seems to hide its source: add `#[derive(retry_runtime::ErrorSource)]` to the \
                    function's error type; inside anyhow or a box, mark the field `#[source]` in place of `transparent`"
                        .to_owned()
                }
                BlindSpot::Driver(driver) => {
                    format!("define `error_class!(Retryable, drivers({driver}))`, and write `on = Retryable`")
                }
            };
            warning!("unread", name, error_type, advice; "the function cannot tell whether this error is worth a retry");
        }
        Warning::SwallowedError { function } => {
            let name = function.name();
            warning!("swallowed_error", name;
                "the body went on after a statement had failed, and PostgreSQL has undone the whole transaction; return \
                 that error, or run the statement in a savepoint");
        }
        Warning::TransactionEndedEarly { function } => {
            let name = function.name();
            warning!("transaction_ended_early", name;
                "the transaction ended before its commit, so its later statements may be stored without the earlier; \
                 return every error of a statement, and in MySQL keep DDL out of transactions");
        }
        Warning::UndeclaredWorker { function } => {
            let name = function.name();
            warning!("undeclared_worker", name;
                "the policy looks like a worker's, but a commit in an attempt ends this function; write `worker = true` \
                 if each attempt does new work, or `worker = false` if a retry repeats the last");
        }
        #[cfg(feature = "catalog")]
        Warning::Unmatched { error } => warning!("unmatched", error; "a setting may have no effect"),
        #[cfg(feature = "reqwest")]
        Warning::VersionMismatch { error_type } => warning!("version_mismatch", error_type;
            "retry-runtime was built against another version of this driver and cannot read its error codes; name the \
             driver in `error_class!`, which reads your own version"),
        #[cfg(feature = "chaos")]
        Warning::NotInjected { name } => warning!("not_injected", name;
            "could not inject the fault: the function's error has no `From` for it, and there is no `chaos_error`"),
    }
}
