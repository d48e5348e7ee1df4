//! The faults that are in force, and which of them an attempt meets.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::fault::{Effect, Fault};
use crate::error::InjectedFault;
use crate::observe::{News, Warning};
use crate::policy::MILLION;
use crate::settings::override_table::Pattern;
use crate::sync::ReadMostly;
use crate::time::{entropy, per_sandbox};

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

static FAULTS: ReadMostly<Vec<Weak<ActiveFault>>> = ReadMostly::new(Vec::new());

pub(super) fn add(name: &str, fault: Fault) -> Arc<ActiveFault> {
    ACTIVE_IN_PROCESS.fetch_add(1, Relaxed);
    let active = Arc::new(ActiveFault { pattern: Pattern::new(name), fault, injected: 0.into(), missed: 0.into() });
    let add = |faults: &mut Vec<Weak<_>>| {
        faults.retain(|fault| fault.strong_count() > 0);
        faults.push(Arc::downgrade(&active));
    };
    per_sandbox(&FAULTS, |faults| faults.change(add));
    active
}

/// The latency and the error that one attempt meets, if it meets either.
#[cold]
pub(crate) fn draw(function: &str, takes_io: bool, takes_http: bool) -> Option<(Duration, Option<InjectedFault>)> {
    let matches = |active: &Arc<ActiveFault>| active.pattern.specificity(function).is_some();
    let find = |faults: &Vec<Weak<_>>| Vec::from_iter(faults.iter().filter_map(Weak::upgrade).filter(matches));
    let matching = per_sandbox(&FAULTS, |faults| faults.read(find));
    let (mut latency, mut error) = (None, None);
    for active in matching {
        match &active.fault.effect {
            Effect::Latency(more) if active.is_drawn() => {
                latency = Some(more.saturating_add(latency.unwrap_or_default()))
            }
            Effect::Latency(_) => {}
            _ if error.is_some() => {}
            Effect::Io(kind) if takes_io => {
                error =
                    active.is_drawn().then(|| InjectedFault::Io(io::Error::new(*kind, format!("injected: {kind}"))));
            }
            Effect::Http(http) if takes_http => error = active.is_drawn().then(|| InjectedFault::Http(http.clone())),
            _ if active.missed.fetch_add(1, Relaxed) == 0 => {
                News::Warning(Warning::NotInjected { name: function }).publish()
            }
            _ => {}
        }
    }
    (latency.is_some() || error.is_some()).then(|| (latency.unwrap_or_default(), error))
}
