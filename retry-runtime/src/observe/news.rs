//! All that happens to calls and guards, as the library's own observers see it.

use std::cell::OnceCell;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use super::guards::{BreakerState, QueueNews, WatchedBreaker};
use super::{ErrorInfo, Event, Function, HedgeOutcome, Reason, secrets, urls};
use crate::error::Failure;
use crate::error::blind_spot::BlindSpot;
use crate::error::report::Report;
use crate::error::text::{first_bytes, text_of};
use crate::time::clock::{self, Moment};

const LONGEST_TEXT: usize = 1024;

/// It borrows, so that it costs nothing unless someone asks for its [`Event`].
pub(crate) enum News<'a> {
    Retry { subject: &'a Subject<'a>, attempt: u32, max_attempts: Option<u32>, wait: Duration, warns: bool },
    End(&'a Subject<'a>, Ending),
    Hedge { function: &'static Function, outcome: HedgeOutcome, reason: Option<&'a str>, attempt: u32, delay: Duration },
    Breaker { breaker: &'a dyn WatchedBreaker, from: BreakerState, to: BreakerState, sequence: u64 },
    BreakerDropped { name: &'a Arc<str>, id: usize, is_named: bool },
    Budget { name: &'a Arc<str>, granted: bool },
    Pause { limiter: &'a Arc<str>, pause: Duration },
    Queue(&'a Arc<str>, QueueNews),
    Warning(Warning<'a>),
}

/// Something that a person should look into.
pub(crate) enum Warning<'a> {
    TooManyBreakerKeys {
        breaker: &'a str,
        max_keys: usize,
    },
    TooManyLimiterKeys {
        limiter: &'a str,
        max_keys: usize,
    },
    Limited {
        limiter: &'a str,
        in_flight: usize,
        waiting: usize,
        refused: u64,
    },
    Unread {
        function: &'static Function,
        error_type: &'a str,
        blind_spot: BlindSpot,
    },
    SwallowedError {
        function: &'static Function,
    },
    TransactionEndedEarly {
        function: &'static Function,
    },
    UndeclaredWorker {
        function: &'static Function,
    },
    #[cfg(feature = "catalog")]
    Unmatched {
        error: &'a str,
    },
    #[cfg(feature = "reqwest")]
    VersionMismatch {
        error_type: &'a str,
    },
    #[cfg(feature = "chaos")]
    NotInjected {
        name: &'a str,
    },
}

/// The call and the attempt that an event is about.
pub(crate) struct Subject<'a> {
    pub(crate) function: &'static Function,
    pub(crate) breaker: Option<&'a dyn WatchedBreaker>,
    pub(crate) limiter: Option<&'a str>,
    pub(crate) error: Option<&'a Report<'a>>,
    pub(crate) failure: Failure,
    pub(crate) text: OnceCell<String>,
    pub(crate) injected: bool,
    pub(crate) has_fallback: bool,
    /// The transaction around the call deals with its error.
    pub(crate) is_left_to_transaction: bool,
}

pub(crate) struct Ending {
    pub(crate) reason: Reason,
    pub(crate) attempts: u32,
    pub(crate) max_attempts: Option<u32>,
    pub(crate) was_retried: bool,
    pub(crate) since: Moment,
    pub(crate) waited: Duration,
}

impl News<'_> {
    pub(super) fn function(&self) -> Option<&'static Function> {
        match self {
            Self::Retry { subject, .. } | Self::End(subject, _) => Some(subject.function),
            Self::Hedge { function, .. }
            | Self::Warning(Warning::SwallowedError { function } | Warning::TransactionEndedEarly { function }) => {
                Some(function)
            }
            _ => None,
        }
    }

    /// `None` for what only the log or the metrics take.
    pub(super) fn event(&self) -> Option<Event> {
        Some(match *self {
            Self::Retry { subject, attempt, max_attempts, wait, .. } => Event::Retry {
                name: subject.function.name(),
                attempt,
                max_attempts: max_attempts.unwrap_or(u32::MAX),
                wait,
                error: subject.error_info(),
                injected: subject.injected,
            },
            Self::End(subject, Ending { reason, attempts, since, waited, .. }) => Event::End {
                name: subject.function.name(),
                reason,
                attempts,
                elapsed: clock::now().since(since),
                waited,
                error: subject.error_info(),
                injected: subject.injected,
            },
            Self::Hedge { function, outcome, attempt, .. } => Event::Hedge { name: function.name(), attempt, outcome },
            Self::Breaker { breaker, from, to, sequence } => {
                Event::Breaker { name: breaker.name().clone(), from, to, sequence }
            }
            Self::Budget { name, granted } => Event::Budget { name: name.clone(), granted },
            Self::Pause { limiter, pause } => Event::Limiter { name: limiter.clone(), pause },
            Self::BreakerDropped { .. } | Self::Queue(..) | Self::Warning(_) => return None,
        })
    }
}

impl Subject<'_> {
    #[inline]
    fn error_info(&self) -> Option<ErrorInfo> {
        let type_name = self.error?.type_name;
        Some(ErrorInfo { text: self.error_text()?.to_owned(), type_name, status: self.failure.status })
    }

    /// The error's text, with a status that this hides.
    pub(crate) fn failure_in_words(&self) -> Option<String> {
        let text = self.error_text()?;
        let hidden = self.failure.status.filter(|status| !text.contains(&status.to_string()));
        Some(hidden.map_or_else(|| text.to_owned(), |status| format!("{text} (HTTP status {status})")))
    }

    /// Written once, however many ask.
    pub(crate) fn error_text(&self) -> Option<&str> {
        let error = self.error?;
        Some(self.text.get_or_init(|| shortened(error)))
    }
}

pub(crate) fn shortened(error: impl Display) -> String {
    let text = secrets::without_secrets(&urls::cut_down(&text_of(error)));
    if text.len() > LONGEST_TEXT { format!("{}…", first_bytes(&text, LONGEST_TEXT)) } else { text }
}
