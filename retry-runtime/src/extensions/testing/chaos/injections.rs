//! The faults that are in force, and which of them an attempt meets.

use std::io::ErrorKind;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use super::fault::{Effect, Fault};
use super::strike::Strike;
use super::symptom::{Stage, Symptom, Target};
use crate::engine::error::http::HttpError;
use crate::engine::events::{EventRef, Warning};
use crate::engine::pattern::Pattern;
use crate::engine::policy::MILLION;
use crate::engine::sync::ReadMostly;
use crate::engine::time::entropy;
use crate::engine::time::simulation::{self, with_table};

static ACTIVE_IN_PROCESS: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub(crate) fn may_strike() -> bool {
    ACTIVE_IN_PROCESS.load(Relaxed) > 0 || simulation::is_entered()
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
        let Fault {
            times,
            rate_millionths,
            ..
        } = self.fault;
        (rate_millionths == MILLION
            || entropy::seed() % u64::from(MILLION) < u64::from(rate_millionths))
            && self
                .injected
                .fetch_update(Relaxed, Relaxed, |done| (done < times).then(|| done + 1))
                .is_ok()
    }

    /// Called by its one owner, who then drops it.
    pub(crate) fn end(&self) {
        ACTIVE_IN_PROCESS.fetch_sub(1, Relaxed);
    }
}

static FAULTS: ReadMostly<Vec<Weak<ActiveFault>>> = ReadMostly::new(Vec::new());

pub(super) fn add(name: &str, fault: Fault) -> Arc<ActiveFault> {
    ACTIVE_IN_PROCESS.fetch_add(1, Relaxed);
    let active = Arc::new(ActiveFault {
        pattern: Pattern::new(name),
        fault,
        injected: 0.into(),
        missed: 0.into(),
    });
    let add = |faults: &mut Vec<Weak<_>>| {
        faults.retain(|fault| fault.strong_count() > 0);
        faults.push(Arc::downgrade(&active));
    };
    with_table(&FAULTS, |faults| faults.change(add));
    active
}

/// `None` if the attempt is left alone.
#[cold]
pub(crate) fn draw(target: Target) -> Option<Strike> {
    let matches = |active: &Arc<ActiveFault>| active.pattern.matches(target.function);
    let find = |faults: &Vec<Weak<_>>| {
        Vec::from_iter(faults.iter().filter_map(Weak::upgrade).filter(matches))
    };
    let mut strike = Strike::default();
    for active in with_table(&FAULTS, |faults| faults.read(find)) {
        let (stage, symptoms) = match &active.fault.effect {
            Effect::Latency(more) => {
                if active.is_drawn() {
                    strike.latency = strike.latency.saturating_add(*more);
                }
                continue;
            }
            _ if strike.failure.is_some() => continue,
            Effect::Error(symptom) => (Stage::BeforeBody, vec![symptom.clone()]),
            Effect::LostReply => {
                let reset = Symptom::Io(ErrorKind::ConnectionReset);
                (
                    Stage::AfterBody,
                    vec![reset, Symptom::Http(HttpError::new(504))],
                )
            }
        };
        match symptoms
            .into_iter()
            .find(|symptom| symptom.suits(target.exposure))
        {
            Some(symptom) => strike.failure = active.is_drawn().then_some((stage.first(), symptom)),
            None if active.missed.fetch_add(1, Relaxed) == 0 => {
                EventRef::Warning(Warning::NotInjected {
                    name: target.function,
                })
                .publish();
            }
            None => {}
        }
    }
    #[cfg(feature = "testing")]
    if let Some((witness, failure)) = super::trial::draw(target) {
        strike.witness = Some(witness);
        strike.failure = failure.or(strike.failure);
        return Some(strike);
    }
    (!strike.is_harmless()).then_some(strike)
}
