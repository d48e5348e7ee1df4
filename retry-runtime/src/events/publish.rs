//! Takes what happened to the log and, if anything is watching, makes an [`Event`] of it for everything else.

use std::cell::OnceCell;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use super::guards::{BreakerState, WatchedBreaker};
use super::sinks::{self, Function};
use super::{ErrorInfo, Event, Reason, listeners, log, urls};
use crate::classify::Failure;
use crate::classify::report::Report;
use crate::classify::text::{first_bytes, text_of};
use crate::platform::clock::{self, Moment};
use crate::platform::switches::{Switch, watched};

const LONGEST_TEXT: usize = 1024;

/// The call and the attempt that an event is about.
pub(crate) struct Subject<'a> {
    pub(crate) function: &'static Function,
    pub(crate) breaker: Option<&'a dyn WatchedBreaker>,
    #[cfg_attr(not(feature = "tracing"), expect(dead_code, reason = "only the log shows it"))]
    pub(crate) limiter: Option<&'a str>,
    pub(crate) error: Option<&'a Report<'a>>,
    pub(crate) failure: Failure,
    pub(crate) text: OnceCell<String>,
    pub(crate) injected: bool,
}

pub(crate) struct Ending {
    pub(crate) reason: Reason,
    pub(crate) attempts: u32,
    #[cfg_attr(not(feature = "tracing"), expect(dead_code, reason = "only the log shows it"))]
    pub(crate) max_attempts: Option<u32>,
    #[cfg_attr(not(feature = "tracing"), expect(dead_code, reason = "only the log asks"))]
    pub(crate) was_retried: bool,
    pub(crate) since: Moment,
    pub(crate) waited: Duration,
}

#[derive(Clone, Copy)]
pub(crate) enum HedgeOutcome {
    Won,
    Lost,
    Skipped,
}

impl HedgeOutcome {
    #[cfg(any(feature = "metrics", feature = "tracing"))]
    pub(crate) fn as_str(self) -> &'static str {
        ["won", "lost", "skipped"][self as usize]
    }
}

pub(crate) fn hedge(
    function: &'static Function,
    outcome: HedgeOutcome,
    reason: Option<&str>,
    attempt: u32,
    delay: Duration,
) {
    if function.is_logged {
        log::hedge(function.name(), outcome, reason, attempt, delay);
    }
    sinks::hedge(function, outcome);
}

pub(crate) fn retry(subject: &Subject<'_>, attempt: u32, max_attempts: Option<u32>, wait: Duration, warns: bool) {
    if subject.function.is_logged {
        log::retry(subject, attempt, max_attempts, wait, warns);
    }
    if watched() {
        let (name, error, injected) = (subject.function.name(), subject.error_info(), subject.injected);
        let event =
            Event::Retry { name, attempt, max_attempts: max_attempts.unwrap_or(u32::MAX), wait, error, injected };
        deliver(&event, Some(subject.function), subject.breaker);
    }
}

pub(crate) fn end(subject: &Subject<'_>, ending: &Ending) {
    if subject.function.is_logged {
        log::end(subject, ending);
    }
    if watched() {
        let Ending { reason, attempts, since, waited, .. } = *ending;
        let (name, error, injected) = (subject.function.name(), subject.error_info(), subject.injected);
        let event = Event::End { name, reason, attempts, elapsed: clock::now().since(since), waited, error, injected };
        deliver(&event, Some(subject.function), subject.breaker);
    }
}

pub(crate) fn breaker(breaker: &dyn WatchedBreaker, from: BreakerState, to: BreakerState, sequence: u64) {
    if watched() {
        deliver(&Event::Breaker { name: breaker.name().clone(), from, to, sequence }, None, Some(breaker));
    }
}

pub(crate) fn budget(name: &Arc<str>, granted: bool) {
    if watched() {
        deliver(&Event::Budget { name: name.clone(), granted }, None, None);
    }
}

pub(crate) fn limiter(name: &Arc<str>, pause: Duration) {
    if watched() {
        deliver(&Event::Limiter { name: name.clone(), pause }, None, None);
    }
}

fn deliver(event: &Event, function: Option<&'static Function>, breaker: Option<&dyn WatchedBreaker>) {
    #[cfg(feature = "testing")]
    if let Some(sandbox) = crate::platform::sandbox::current() {
        sandbox.local::<super::recording::Recording>().record(event);
    }
    sinks::notify(event, function, breaker);
    if Switch::Listeners.is_on() {
        listeners::notify(event);
    }
}

impl Subject<'_> {
    fn error_info(&self) -> Option<ErrorInfo> {
        Some(ErrorInfo {
            text: self.error_text()?.to_owned(),
            type_name: self.error?.type_name,
            status: self.failure.status,
        })
    }

    /// Written once, however many ask.
    pub(super) fn error_text(&self) -> Option<&str> {
        let error = self.error?;
        Some(self.text.get_or_init(|| shortened(error)))
    }
}

pub(super) fn shortened(error: impl Display) -> String {
    let text = urls::without_secrets(&text_of(error));
    if text.len() > LONGEST_TEXT { format!("{}…", first_bytes(&text, LONGEST_TEXT)) } else { text }
}
