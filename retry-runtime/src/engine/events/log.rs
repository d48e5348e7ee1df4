//! The log lines. A field is only computed if the line is wanted, and one that does not apply is
//! left out.

use std::cell::OnceCell;
use std::fmt;
use std::time::Duration;

use tracing::Level;
use tracing::level_filters::LevelFilter;

use super::cause;
use super::event_ref::{CallEvent, EventRef, Severity, Warning, shortened};
use crate::engine::error::blind_spot::BlindSpot;
use crate::engine::error::chain::{Link, MOST_LINKS};
use crate::engine::policy::Reason;
use crate::engine::scope::onlooker::Onlooker;
use crate::engine::site::Site;

/// Whether `tracing` or `log` may take a line of this function and this severity.
#[inline]
pub(super) fn is_logged(site: &Site, severity: Severity) -> bool {
    if !site.is_logged {
        return false;
    }
    let (of_tracing, of_log) = match severity {
        Severity::Debug => (Level::DEBUG, ::log::Level::Debug),
        Severity::Info => (Level::INFO, ::log::Level::Info),
        Severity::Warn => (Level::WARN, ::log::Level::Warn),
    };
    of_tracing <= LevelFilter::current() || ::log::log_enabled!(target: "retry_runtime", of_log)
}

macro_rules! log_line {
    ($($level_and_fields:tt)*) => {
        Onlooker::Log.run(&mut || tracing::event!(target: "retry_runtime", $($level_and_fields)*))
    };
}

/// `tracing` needs the level and the message as constants.
macro_rules! call_line {
    ($level:expr, $event:literal, $line:ident, $message:literal) => {
        tracing::event!(
            target: "retry_runtime",
            $level,
            event = $event,
            name = $line.fields().name,
            attempt = $line.fields().attempt,
            max_attempts = $line.fields().max_attempts,
            wait_ms = $line.fields().wait_ms,
            status = $line.fields().status,
            breaker = $line.fields().breaker,
            breaker_state = $line.fields().breaker_state,
            limiter = $line.fields().limiter,
            reason = $line.fields().reason,
            error = $line.fields().error,
            cause = $line.fields().cause,
            fallback = $line.fields().fallback,
            advice = $line.fields().advice,
            injected = $line.fields().injected,
            $message
        )
    };
}

/// The line of a call.
struct Line<'a> {
    call: &'a CallEvent<'a>,
    wait: Option<Duration>,
    /// Why the call has failed.
    reason: Option<Reason>,
    fields: OnceCell<Fields<'a>>,
}

struct Fields<'a> {
    name: &'a str,
    attempt: u32,
    max_attempts: Option<u32>,
    wait_ms: Option<u64>,
    status: Option<u16>,
    breaker: Option<&'a str>,
    breaker_state: Option<&'a str>,
    limiter: Option<&'a str>,
    reason: Option<&'a str>,
    /// As a string, which subscribers escape: a line break in it cannot forge a log line.
    error: Option<&'a str>,
    cause: Option<String>,
    fallback: Option<bool>,
    advice: Option<&'a str>,
    injected: Option<bool>,
}

impl<'a> Line<'a> {
    #[inline(never)]
    fn fields(&self) -> &Fields<'a> {
        let Self {
            call, wait, reason, ..
        } = *self;
        self.fields.get_or_init(|| Fields {
            name: call.site.name(),
            attempt: call.attempts,
            max_attempts: call.max_attempts,
            wait_ms: wait.map(whole_millis),
            status: call.reading.status,
            breaker: call.breaker.map(|breaker| &**breaker.name()),
            breaker_state: call.breaker.map(|breaker| breaker.state().as_str()),
            limiter: call.limiter,
            reason: reason.map(Reason::as_str),
            error: call.error_text(),
            cause: call
                .error
                .and_then(|error| cause::describe(call.reading, error.chain)),
            fallback: self.falls_back().then_some(true),
            advice: reason.and_then(advice),
            injected: call.is_injected.then_some(true),
        })
    }

    fn falls_back(&self) -> bool {
        let Some(reason) = self.reason else {
            return false;
        };
        let gave_up = self.call.error.is_some() && reason.is_giving_up();
        self.call.has_fallback && (reason.is_refusal() || gave_up)
    }
}

fn advice(reason: Reason) -> Option<&'static str> {
    match reason {
        Reason::InDoubt => {
            Some("a retry could repeat an effect; find out what happened in `on_doubt`")
        }
        Reason::Committed => Some(
            "a retry would repeat an effect; call `attempt.progressed()` once a retry would skip \
             that work, or, in a function whose attempts each do new work, write `worker = true`; \
             on a transaction that only reads, write `idempotent = true`",
        ),
        _ => None,
    }
}

/// The sources have a line of their own, at trace level, since they may hold secrets that the
/// error's own text hides.
fn write_sources(call: &CallEvent<'_>) {
    struct Sources<'a, 'call>(&'a CallEvent<'call>);
    impl fmt::Display for Sources<'_, '_> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            let mut sources = sources_of(self.0);
            sources
                .next()
                .map_or(Ok(()), |first| write!(f, "{first}"))?;
            sources.try_for_each(|source| write!(f, ": {source}"))
        }
    }
    if sources_of(call).next().is_some() {
        let (name, attempt) = (call.site.name(), call.attempts);
        log_line!(
            Level::TRACE,
            event = "sources",
            name,
            attempt,
            sources = shortened(Sources(call)),
            "sources"
        );
    }
}

/// The chain starts with the error itself, unless its type hides that.
fn sources_of<'a>(call: &CallEvent<'a>) -> impl Iterator<Item = Link<'a>> {
    let head = call.error.and_then(|error| error.chain);
    let is_itself = call.error.is_some_and(|error| error.is_head_of_chain);
    std::iter::successors(head, |link| link.source())
        .take(MOST_LINKS)
        .skip(is_itself.into())
}

fn whole_millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

pub(super) fn write(event: &EventRef<'_>) {
    match *event {
        // A call writes its own lines.
        EventRef::Retry { .. } | EventRef::End { .. } => {}
        EventRef::Hedge {
            site,
            outcome,
            reason,
            attempt,
            delay,
        } => {
            let (name, wait_ms, outcome) = (site.name(), whole_millis(delay), outcome.as_str());
            log_line!(
                Level::DEBUG,
                event = "hedge",
                name,
                attempt,
                wait_ms,
                outcome,
                reason,
                "hedge"
            );
        }
        EventRef::Breaker { breaker, to, .. } => {
            let breaker = &**breaker.name();
            log_line!(
                Level::WARN,
                event = "breaker",
                breaker,
                breaker_state = to.as_str(),
                "breaker changed"
            );
        }
        EventRef::Pause { limiter, pause } => {
            log_line!(
                Level::INFO,
                event = "paused",
                limiter = &**limiter,
                wait_ms = whole_millis(pause),
                "limiter paused"
            );
        }
        EventRef::Warning(ref warning) => warn(warning),
        EventRef::BreakerDropped { .. } | EventRef::Budget { .. } | EventRef::Queue(..) => {}
    }
}

/// A retry has a `wait`, and a call that has failed a `reason`.
pub(super) fn write_call(call: &CallEvent<'_>, wait: Option<Duration>, reason: Option<Reason>) {
    let Some(severity) = call
        .severity
        .filter(|severity| is_logged(call.site, *severity))
    else {
        return;
    };
    let line = Line {
        call,
        wait,
        reason,
        fields: OnceCell::new(),
    };
    Onlooker::Log.run(&mut || line.write(severity));
    write_sources(call);
}

impl Line<'_> {
    fn write(&self, severity: Severity) {
        match (self.wait, self.reason, severity) {
            (Some(_), _, Severity::Warn) => call_line!(Level::WARN, "retry", self, "retrying"),
            (Some(_), _, _) => call_line!(Level::INFO, "retry", self, "retrying"),
            (None, None, _) => call_line!(Level::INFO, "recovered", self, "recovered"),
            (None, Some(_), Severity::Warn) => call_line!(Level::WARN, "gave_up", self, "gave up"),
            (None, Some(_), _) => call_line!(Level::DEBUG, "gave_up", self, "gave up"),
        }
    }
}

macro_rules! warning {
    ($event:literal, $($field:ident),*; $message:literal) => {
        log_line!(Level::WARN, event = $event, $($field,)* $message)
    };
}

pub(super) fn write_unread_error(site: &'static Site, error_type: &str, blind_spot: BlindSpot) {
    let name = site.name();
    let advice = match blind_spot.driver() {
        None => "it seems to hide its source: add `#[derive(retry_runtime::ErrorSource)]` \
                         to the function's error type; inside anyhow or a box, mark the field \
                         `#[source]` in place of `transparent`; if it is ureq's or another \
                         driver's, name that in `error_class!(Retryable, drivers(…))`"
            .to_owned(),
        Some(driver) => {
            format!(
                "define `error_class!(Retryable, drivers({driver}))`, and write `on = \
                         Retryable`"
            )
        }
    };
    warning!("unread", name, error_type, advice; "the function cannot tell whether this error is worth a retry");
}

fn warn(warning: &Warning<'_>) {
    match *warning {
        Warning::TooManyBreakerKeys { breaker, max_keys } => {
            warning!("too_many_keys", breaker, max_keys;
            "the breaker had to forget a key that is in use, so not every key is protected; raise `max_keys`")
        }
        Warning::TooManyLimiterKeys { limiter, max_keys } => {
            warning!("too_many_keys", limiter, max_keys;
            "the limiter had to forget a key that is paused or owes its rate, so not every key is held back; raise \
             `max_keys`")
        }
        Warning::Limited {
            limiter,
            in_flight,
            waiting,
            refused,
        } => {
            warning!("limited", limiter, in_flight, waiting, refused; "the limiter is refusing calls");
        }
        Warning::SwallowedError { site } => {
            let name = site.name();
            warning!("swallowed_error", name;
                "the body went on after a statement had failed, and PostgreSQL has undone the whole transaction; return \
                 that error, or run the statement in a savepoint");
        }
        Warning::TransactionEndedEarly { site } => {
            let name = site.name();
            warning!("transaction_ended_early", name;
                "the transaction ended before its commit, so its later statements may be stored without the earlier; \
                 return every error of a statement, and in MySQL keep DDL out of transactions");
        }
        Warning::UndeclaredWorker { site } => {
            let name = site.name();
            warning!("undeclared_worker", name;
                "the policy looks like a worker's, but a commit in an attempt ends this function; write `worker = true` \
                 if each attempt does new work, or `worker = false` if a retry repeats the last");
        }
        #[cfg(feature = "catalog")]
        Warning::Unmatched { error } => {
            warning!("unmatched", error; "a setting may have no effect")
        }
        #[cfg(feature = "reqwest")]
        Warning::VersionMismatch { error_type } => warning!("version_mismatch", error_type;
            "retry-runtime was built against another version of this driver and cannot read its error codes; name the \
             driver in `error_class!`, which reads your own version"),
        #[cfg(feature = "chaos")]
        Warning::NotInjected { name } => warning!("not_injected", name;
            "could not inject the fault: the function's error has no `From` for it, and there is no `chaos_error`"),
    }
}
