//! The seam through which a function's policy and timeout are changed while the program runs.

use std::sync::OnceLock;
use std::time::Duration;

use super::policy::Policy;
use super::site::Site;
use super::switches::Switch;

/// Changes the options of functions, by their names.
pub(crate) trait PolicyPatch: Sync {
    fn policy(&self, function: &str, own: Policy) -> Policy;
    fn timeout(&self, function: &str) -> Option<Duration>;
}

static PATCH: OnceLock<&'static dyn PolicyPatch> = OnceLock::new();

/// A process has one patch, so a second changes nothing.
pub(crate) fn install(patch: &'static dyn PolicyPatch) {
    PATCH.get_or_init(|| patch);
}

#[inline]
pub(crate) fn is_installed() -> bool {
    PATCH.get().is_some()
}

/// The policy that is in force now.
pub(crate) fn policy(site: &'static Site, own: &Policy) -> Policy {
    PATCH
        .get()
        .map_or(*own, |patch| patch.policy(site.name(), *own))
}

/// The timeout that takes the place of the function's own, if there is one.
#[inline]
pub(crate) fn timeout(site: &'static Site) -> Option<Duration> {
    if Switch::PatchedTimeouts.is_on() {
        look_up_timeout(site)
    } else {
        None
    }
}

#[cold]
fn look_up_timeout(site: &'static Site) -> Option<Duration> {
    PATCH.get()?.timeout(site.name())
}
