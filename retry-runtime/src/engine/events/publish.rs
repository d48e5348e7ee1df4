//! Hands an event to all who want it, and tells a call beforehand whether anyone does.

use std::time::Duration;

use super::event_ref::{CallEvent, EventRef, Severity};
use super::observers;
use crate::engine::error::blind_spot::BlindSpot;
use crate::engine::policy::Reason;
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
    return super::log::is_logged(site, severity);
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
        self.notify_observers();
    }

    fn notify_observers(&self) {
        if is_observed() {
            observers::notify(self);
        }
    }
}

// What any function may publish takes a way of its own to the log, so a program holds no line of a
// guard or an extension that it lacks.

impl CallEvent<'_> {
    pub(crate) fn publish_retry(&self, wait: Duration) {
        #[cfg(feature = "tracing")]
        super::log::write_call(self, Some(wait), None);
        EventRef::Retry { call: self, wait }.notify_observers();
    }

    pub(crate) fn publish_end(&self, reason: Reason, elapsed: Duration, waited: Duration) {
        #[cfg(feature = "tracing")]
        super::log::write_call(self, None, Some(reason).filter(|it| *it != Reason::Success));
        EventRef::End {
            call: self,
            reason,
            elapsed,
            waited,
        }
        .notify_observers();
    }
}

#[cfg_attr(not(feature = "tracing"), expect(unused_variables))]
pub(crate) fn warn_of_unread_error(site: &'static Site, error_type: &str, blind_spot: BlindSpot) {
    #[cfg(feature = "tracing")]
    super::log::write_unread_error(site, error_type, blind_spot);
}
