//! The faults that are in force, and which of them an attempt meets.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::fault::{Effect, Fault};
use super::overrides::Pattern;
use crate::engine::policy::MILLION;
use crate::errors::InjectedFault;
use crate::events::log;
use crate::platform::entropy;
use crate::platform::sync::lock;

static ACTIVE_IN_PROCESS: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub(crate) fn any_active() -> bool {
    ACTIVE_IN_PROCESS.load(Relaxed) > 0
}

#[derive(Debug)]
pub(crate) struct ActiveFault {
    pattern: Pattern,
    fault: Fault,
    pub(crate) injected: AtomicU64,
    pub(crate) missed: AtomicU64,
}

impl ActiveFault {
    fn is_drawn(&self) -> bool {
        let Fault { times, rate_millionths, .. } = self.fault;
        (rate_millionths == MILLION || entropy::seed() % u64::from(MILLION) < u64::from(rate_millionths))
            && self.injected.fetch_update(Relaxed, Relaxed, |done| (done < times).then(|| done + 1)).is_ok()
    }

    /// Called by its one owner, who then drops it.
    pub(crate) fn end(&self) {
        ACTIVE_IN_PROCESS.fetch_sub(1, Relaxed);
    }
}

#[derive(Default)]
pub(crate) struct Injections(Mutex<Vec<Weak<ActiveFault>>>);

impl Injections {
    pub(crate) fn add(&self, name: &str, fault: Fault) -> Arc<ActiveFault> {
        ACTIVE_IN_PROCESS.fetch_add(1, Relaxed);
        let active = Arc::new(ActiveFault { pattern: Pattern::new(name), fault, injected: 0.into(), missed: 0.into() });
        let mut faults = lock(&self.0);
        faults.retain(|fault| fault.strong_count() > 0);
        faults.push(Arc::downgrade(&active));
        active
    }

    /// The latency and the error that one attempt meets, if it meets either.
    #[cold]
    pub(crate) fn draw(
        &self,
        function: &str,
        takes_io: bool,
        takes_http: bool,
    ) -> Option<(Duration, Option<InjectedFault>)> {
        let matches = |active: &Arc<ActiveFault>| active.pattern.specificity(function).is_some();
        let matching: Vec<_> = lock(&self.0).iter().filter_map(Weak::upgrade).filter(matches).collect();
        let (mut latency, mut error) = (None, None);
        for active in matching {
            match &active.fault.effect {
                Effect::Latency(more) if active.is_drawn() => {
                    latency = Some(more.saturating_add(latency.unwrap_or_default()))
                }
                Effect::Latency(_) => {}
                _ if error.is_some() => {}
                Effect::Io(kind) if takes_io => {
                    error = active
                        .is_drawn()
                        .then(|| InjectedFault::Io(io::Error::new(*kind, format!("injected: {kind}"))));
                }
                Effect::Http(http) if takes_http => {
                    error = active.is_drawn().then(|| InjectedFault::Http(http.clone()))
                }
                _ if active.missed.fetch_add(1, Relaxed) == 0 => log::not_injected(function),
                _ => {}
            }
        }
        (latency.is_some() || error.is_some()).then(|| (latency.unwrap_or_default(), error))
    }
}
