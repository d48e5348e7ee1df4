//! Hands an event to all who want it, and tells a call beforehand whether anyone does.

use super::event_ref::{EventRef, Severity};
use super::{listeners, observers};
use crate::engine::site::Site;
use crate::engine::switches::{self, Switch};
use crate::engine::time::simulation;

/// Whether anything but the log would get the events of this thread.
#[inline]
pub(crate) fn is_observed() -> bool {
    switches::may_be_observed()
        && (Switch::Listeners.is_on() || Switch::Observers.is_on() || simulation::is_entered())
}

/// Whether a line of this function and this severity could reach the log.
#[cfg_attr(not(feature = "tracing"), expect(unused_variables))]
#[inline]
pub(crate) fn is_logged(site: &Site, severity: Severity) -> bool {
    #[cfg(feature = "tracing")]
    return site.is_logged && super::log::is_enabled(severity);
    #[cfg(not(feature = "tracing"))]
    false
}

impl EventRef<'_> {
    pub(crate) fn publish(&self) {
        self.publish_and_log_if(self.site().is_none_or(|site| site.is_logged));
    }

    /// For a guard, which keeps out of the log what a call with `log = false` has caused.
    #[cfg_attr(not(feature = "tracing"), expect(unused_variables))]
    pub(crate) fn publish_and_log_if(&self, is_logged: bool) {
        #[cfg(feature = "tracing")]
        if is_logged {
            super::log::write(self);
        }
        if !is_observed() {
            return;
        }
        let event = self.event();
        observers::notify(self, event.as_ref());
        if let Some(event) = event.filter(|_| Switch::Listeners.is_on()) {
            listeners::notify(&event);
        }
    }
}
