//! All that happens to calls and guards, as the library's own observers see it.

use std::cell::OnceCell;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use super::event::{ErrorInfo, Event, HedgeOutcome};
use super::guards::{BreakerState, BreakerView, QueueChange};
use super::{secrets, urls};
use crate::engine::error::report::Report;
use crate::engine::error::text::{first_bytes, text_of};
use crate::engine::policy::Reason;
use crate::engine::reading::Reading;
use crate::engine::site::Site;

const LONGEST_TEXT: usize = 1024;

/// An event that borrows its parts, so that it costs nothing unless someone asks for its [`Event`].
pub(crate) enum EventRef<'a> {
    Retry {
        call: &'a CallEvent<'a>,
        wait: Duration,
    },
    End {
        call: &'a CallEvent<'a>,
        reason: Reason,
        elapsed: Duration,
        waited: Duration,
    },
    Hedge {
        site: &'static Site,
        outcome: HedgeOutcome,
        reason: Option<&'a str>,
        attempt: u32,
        delay: Duration,
    },
    Breaker {
        breaker: &'a dyn BreakerView,
        from: BreakerState,
        to: BreakerState,
        sequence: u64,
    },
    BreakerDropped {
        name: &'a Arc<str>,
        id: usize,
        is_named: bool,
    },
    Budget {
        name: &'a Arc<str>,
        granted: bool,
    },
    Pause {
        limiter: &'a Arc<str>,
        pause: Duration,
    },
    Queue(&'a Arc<str>, QueueChange),
    Warning(Warning<'a>),
}

/// The level of a call's line in the log.
#[derive(Clone, Copy)]
pub(crate) enum Severity {
    Debug,
    Info,
    Warn,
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
    SwallowedError {
        site: &'static Site,
    },
    TransactionEndedEarly {
        site: &'static Site,
    },
    UndeclaredWorker {
        site: &'static Site,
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
pub(crate) struct CallEvent<'a> {
    pub(crate) site: &'static Site,
    /// `None` if the event has no line in the log.
    pub(crate) severity: Option<Severity>,
    /// How many attempts have started.
    pub(crate) attempts: u32,
    pub(crate) max_attempts: Option<u32>,
    pub(crate) breaker: Option<&'a dyn BreakerView>,
    pub(crate) limiter: Option<&'a str>,
    pub(crate) error: Option<&'a Report<'a>>,
    pub(crate) reading: &'a Reading,
    /// The error's text, once someone has asked for it.
    pub(crate) text: OnceCell<String>,
    pub(crate) is_injected: bool,
    pub(crate) has_fallback: bool,
}

impl EventRef<'_> {
    pub(crate) fn site(&self) -> Option<&'static Site> {
        match self {
            Self::Retry { call, .. } | Self::End { call, .. } => Some(call.site),
            Self::Hedge { site, .. }
            | Self::Warning(
                Warning::SwallowedError { site }
                | Warning::TransactionEndedEarly { site }
                | Warning::UndeclaredWorker { site },
            ) => Some(site),
            _ => None,
        }
    }

    /// `None` for what only the log or the metrics take.
    pub(super) fn event(&self) -> Option<Event> {
        Some(match *self {
            Self::Retry { call, wait } => Event::Retry {
                name: call.site.name(),
                attempt: call.attempts,
                max_attempts: call.max_attempts.unwrap_or(u32::MAX),
                wait,
                error: call.error_info(),
                injected: call.is_injected,
            },
            Self::End {
                call,
                reason,
                elapsed,
                waited,
            } => Event::End {
                name: call.site.name(),
                reason,
                attempts: call.attempts,
                elapsed,
                waited,
                error: call.error_info(),
                injected: call.is_injected,
            },
            Self::Hedge {
                site,
                outcome,
                attempt,
                ..
            } => Event::Hedge {
                name: site.name(),
                attempt,
                outcome,
            },
            Self::Breaker {
                breaker,
                from,
                to,
                sequence,
            } => Event::Breaker {
                name: breaker.name().clone(),
                from,
                to,
                sequence,
            },
            Self::Budget { name, granted } => Event::Budget {
                name: name.clone(),
                granted,
            },
            Self::Pause { limiter, pause } => Event::Limiter {
                name: limiter.clone(),
                pause,
            },
            Self::BreakerDropped { .. } | Self::Queue(..) | Self::Warning(_) => return None,
        })
    }
}

impl CallEvent<'_> {
    #[inline]
    fn error_info(&self) -> Option<ErrorInfo> {
        let type_name = self.error?.type_name;
        Some(ErrorInfo {
            text: self.error_text()?.to_owned(),
            type_name,
            status: self.reading.status,
        })
    }

    /// The error's text, with a status that this hides.
    pub(crate) fn failure_in_words(&self) -> Option<String> {
        let text = self.error_text()?;
        let hidden = self
            .reading
            .status
            .filter(|status| !text.contains(&status.to_string()));
        Some(hidden.map_or_else(
            || text.to_owned(),
            |status| format!("{text} (HTTP status {status})"),
        ))
    }

    /// Written once, however many ask.
    pub(crate) fn error_text(&self) -> Option<&str> {
        let error = self.error?;
        Some(self.text.get_or_init(|| shortened(error)))
    }
}

pub(super) fn shortened(error: impl Display) -> String {
    let text = secrets::without_secrets(&urls::cut_down(&text_of(error)));
    if text.len() > LONGEST_TEXT {
        format!("{}…", first_bytes(&text, LONGEST_TEXT))
    } else {
        text
    }
}
