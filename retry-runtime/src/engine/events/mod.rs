//! One stream of events, and those who take it: the log, the observers and the listeners.

#![cfg_attr(
    not(all(feature = "metrics", feature = "tracing")),
    allow(
        dead_code,
        reason = "some events are only for the log, and some only for the metrics"
    )
)]

#[cfg(feature = "tracing")]
mod cause;
mod event;
mod event_ref;
pub(crate) mod guards;
mod listeners;
#[cfg(feature = "tracing")]
mod log;
pub(crate) mod observers;
pub mod public;
mod publish;
mod search;
#[cfg(feature = "serde")]
pub(crate) mod seconds;
mod secrets;
mod urls;

pub(crate) use event::{ErrorInfo, Event, HedgeOutcome};
pub(crate) use event_ref::{CallEvent, EventRef, Severity, Warning};
pub(crate) use publish::{is_logged, is_observed, warn_of_unread_error};

pub(crate) use crate::engine::policy::Reason;
