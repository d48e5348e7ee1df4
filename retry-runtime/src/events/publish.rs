//! Takes what happened to the log and, if anything is watching, makes an [`Event`] of it for everything else.

use std::fmt::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use super::{ErrorInfo, Event, Reason, listeners, log};
use crate::__private::{Report, Site};
use crate::breaker::Gate;
use crate::world::clock::{self, Moment};
use crate::world::switches::{Switch, watched};
use crate::{Breaker, BreakerState, RetryInfo, stats};

const LONGEST_TEXT: usize = 1024;

/// The call and the attempt that an event is about.
pub(crate) struct Scene<'a> {
    pub(crate) site: &'static Site,
    pub(crate) gate: Option<&'a Gate>,
    pub(crate) error: Option<&'a Report<'a>>,
    pub(crate) status: Option<u16>,
    pub(crate) injected: bool,
}

pub(crate) struct Ending {
    pub(crate) reason: Reason,
    pub(crate) attempts: u32,
    #[cfg_attr(not(feature = "tracing"), expect(dead_code, reason = "only the log shows it"))]
    pub(crate) max_attempts: Option<u32>,
    pub(crate) since: Moment,
    pub(crate) waited: Duration,
}

pub(crate) fn retry(scene: &Scene<'_>, RetryInfo { attempt, wait }: RetryInfo, max_attempts: u32) {
    log::retry(scene, attempt, max_attempts, wait);
    if watched() {
        let (name, error, injected) = (scene.site.name, scene.error_info(), scene.injected);
        scene.deliver(&Event::Retry { name, attempt, max_attempts, wait, error, injected });
    }
}

pub(crate) fn end(scene: &Scene<'_>, ending: &Ending) {
    log::end(scene, ending);
    if watched() {
        let Ending { reason, attempts, since, waited, .. } = *ending;
        let elapsed = clock::now().since(since);
        let (name, error, injected) = (scene.site.name, scene.error_info(), scene.injected);
        scene.deliver(&Event::End { name, reason, attempts, elapsed, waited, error, injected });
    }
}

pub(crate) fn breaker(breaker: &Breaker, from: BreakerState, to: BreakerState) {
    log::breaker(breaker.name(), to);
    if watched() {
        deliver(&Event::Breaker { name: breaker.shared_name(), from, to }, Some(breaker));
    }
}

pub(crate) fn budget(name: &Arc<str>, granted: bool) {
    if watched() {
        deliver(&Event::Budget { name: name.clone(), granted }, None);
    }
}

#[cfg_attr(not(feature = "metrics"), expect(unused_variables, reason = "only the gauges need the breaker"))]
fn deliver(event: &Event, breaker: Option<&Breaker>) {
    #[cfg(feature = "testing")]
    if let Some(sandbox) = crate::world::sandbox::current() {
        sandbox.record(event);
    }
    #[cfg(feature = "metrics")]
    if Switch::Metrics.is_on() {
        crate::metrics::record(event, breaker);
    }
    if Switch::Listeners.is_on() {
        listeners::notify(event);
    }
}

impl Scene<'_> {
    fn deliver(&self, event: &Event) {
        if Switch::Stats.is_on() {
            stats::record(self.site, event);
        }
        deliver(event, self.gate.map(|gate| &*gate.breaker));
    }

    fn error_info(&self) -> Option<ErrorInfo> {
        Some(ErrorInfo { text: self.error_text()?, type_name: self.error?.type_name, status: self.status })
    }

    pub(super) fn error_text(&self) -> Option<String> {
        let mut text = Cut { kept: String::new(), is_full: false };
        // Whatever was written before the user's `Display` failed is still the best that there is.
        let _ = write!(text, "{}", self.error?);
        Some(text.kept)
    }
}

/// Keeps the start of a text. It reports no error when full, since some `Display` impls unwrap one.
struct Cut {
    kept: String,
    is_full: bool,
}

impl Write for Cut {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        if self.is_full {
            return Ok(());
        }
        let room = LONGEST_TEXT - self.kept.len();
        let fits = (0..=room.min(piece.len())).rfind(|end| piece.is_char_boundary(*end)).unwrap_or(0);
        self.kept.push_str(&piece[..fits]);
        if fits < piece.len() {
            self.kept.push('…');
            self.is_full = true;
        }
        Ok(())
    }
}
