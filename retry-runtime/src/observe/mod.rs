//! One stream of [`News`], and its observers: the log, a sandbox's recording, statistics, metrics and listeners.

#![cfg_attr(
    not(all(feature = "metrics", feature = "tracing")),
    allow(dead_code, reason = "some news is only for the log, and some only for the metrics")
)]

#[cfg(feature = "tracing")]
mod cause;
pub mod events;
mod function;
pub(crate) mod guards;
mod listeners;
#[cfg(feature = "tracing")]
mod log;
#[cfg(feature = "metrics")]
pub(crate) mod metrics;
mod news;
#[cfg(feature = "testing")]
pub(crate) mod recording;
#[cfg(feature = "serde")]
mod seconds;
mod secrets;
pub(crate) mod stats;
mod urls;

pub(crate) use events::{ErrorInfo, Event, HedgeOutcome, Reason};
pub(crate) use function::{Function, Name};
pub(crate) use news::{Ending, News, Subject, Warning, shortened};

use crate::time;
use crate::watched::Watching;

/// Whether anything but the log would receive news from this thread.
pub(crate) fn is_watched() -> bool {
    Watching::Listeners.is_on() || Watching::Statistics.is_on() || Watching::Metrics.is_on() || time::in_sandbox()
}

impl News<'_> {
    pub(crate) fn publish(&self) {
        self.publish_and_log_if(self.function().is_none_or(|function| function.is_logged));
    }

    /// For a guard, which keeps out of the log what a call with `log = false` has caused.
    #[cfg_attr(not(feature = "tracing"), expect(unused_variables))]
    pub(crate) fn publish_and_log_if(&self, is_logged: bool) {
        #[cfg(feature = "tracing")]
        if is_logged {
            log::write(self);
        }
        if !is_watched() {
            return;
        }
        let event = self.event();
        #[cfg(feature = "metrics")]
        if Watching::Metrics.is_on() {
            metrics::record(self, event.as_ref());
        }
        let Some(event) = &event else { return };
        #[cfg(feature = "testing")]
        if let Some(sandbox) = time::sandbox::current() {
            sandbox.local::<recording::Recording>().record(self, event);
        }
        if let Some(function) = self.function().filter(|_| Watching::Statistics.is_on()) {
            stats::record(function, event);
        }
        if Watching::Listeners.is_on() {
            listeners::notify(event);
        }
    }
}
