//! The warnings about how a function is written. Each is logged once for a function.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use crate::engine::error::blind_spot::BlindSpot;
use crate::engine::events::{self, EventRef, Severity, Warning};
use crate::engine::policy::Policy;
use crate::engine::site::Site;

/// The search for a blind spot formats the whole error, which costs several times what the rest of
/// a failure does. So it runs for this many errors in a row, out of each [`ERRORS_IN_A_ROUND`].
const SEARCHES_IN_A_ROUND: u32 = 32;
const ERRORS_IN_A_ROUND: u32 = 8_192;

#[derive(Default)]
struct Warned {
    of_blind_spot: AtomicBool,
    of_undeclared_worker: AtomicBool,
    unknown_errors: AtomicU32,
}

fn warned(site: &Site) -> &Warned {
    site.attachments.get_or_init(Warned::default)
}

/// Whether to look closer at an error that the function's filters make nothing of.
#[inline]
pub(crate) fn searches_blind_spot(site: &Site) -> bool {
    events::is_logged(site, Severity::Warn) && is_due_for_search(site)
}

fn is_due_for_search(site: &Site) -> bool {
    let Warned {
        of_blind_spot,
        unknown_errors,
        ..
    } = warned(site);
    !of_blind_spot.load(Relaxed)
        && unknown_errors.fetch_add(1, Relaxed) % ERRORS_IN_A_ROUND < SEARCHES_IN_A_ROUND
}

#[cold]
pub(super) fn warn_of_blind_spot(site: &'static Site, blind_spot: BlindSpot, error_type: &str) {
    if !warned(site).of_blind_spot.swap(true, Relaxed) {
        events::warn_of_unread_error(site, error_type, blind_spot);
    }
}

/// For a function that has a `policy`, which the macro cannot see, and does not set `worker`.
#[inline]
pub(super) fn warn_if_long_lived(site: &'static Site, policy: &Policy, has_shutdown: bool) {
    let is_long_lived = policy.healthy_spell().is_some() || policy.is_forever() && has_shutdown;
    if is_long_lived && !warned(site).of_undeclared_worker.swap(true, Relaxed) {
        EventRef::Warning(Warning::UndeclaredWorker { site }).publish();
    }
}
