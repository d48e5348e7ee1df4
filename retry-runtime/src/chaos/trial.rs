//! One run of a check: notes the attempts of a scenario, and gives them the fault that is planned.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::strike::{Point, Symptom, Target};
use crate::observe::recording::Recording;
use crate::sync::lock;
use crate::time::sandbox::{self, Environment};

/// A fault that lasts ends after so many attempts, or a call that runs for ever would never get past it.
pub(crate) const MOST_STRUCK: u32 = 50;
/// With no waits, a call that fails for ever would spin.
const MOST_ATTEMPTS: usize = 100_000;
const LONGEST_REAL_WAIT: Duration = Duration::from_millis(100);

/// A fault, and the attempt that meets it.
#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) function: &'static str,
    /// Among all the attempts of that function, from 1.
    pub(crate) serial: u32,
    pub(crate) point: Point,
    pub(crate) symptom: Symptom,
    /// Whether the function's later attempts meet it too.
    pub(crate) lasts: bool,
}

/// An attempt that has run.
#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    pub(crate) target: Target,
    pub(crate) serial: u32,
    /// Among the calls of that function, from 1.
    pub(crate) call: u32,
    pub(crate) suspensions: u32,
    pub(crate) commits: bool,
    /// Orders the attempts by their ends, and so inner ones before outer.
    pub(crate) last_seen: u64,
}

#[derive(Default)]
pub(crate) struct Trial {
    pub(crate) plan: Option<Plan>,
    /// How much more real time its waits may take.
    pub(crate) patience: Duration,
    pub(crate) sightings: Vec<Sighting>,
    /// How many events had been recorded when the fault first struck.
    pub(crate) struck_after: Option<usize>,
    planned: u32,
    /// The calls and the attempts of each function.
    counts: BTreeMap<&'static str, (u32, u32)>,
    points_seen: u64,
}

/// A sandbox has one only if a check made it.
type Shared = Mutex<Trial>;

impl Trial {
    pub(crate) fn begin(environment: &Environment, plan: Option<Plan>, patience: Duration) -> Arc<Shared> {
        let trial = environment.local::<Shared>();
        *lock(&trial) = Self { plan, patience, ..Self::default() };
        trial
    }

    fn failure_of(&mut self, target: Target) -> Option<(Point, Symptom)> {
        let (calls, attempts) = self.counts.entry(target.function).or_default();
        *calls += u32::from(target.attempt == 1);
        *attempts += 1;
        let serial = *attempts;
        self.sightings.push(Sighting { target, serial, call: *calls, suspensions: 0, commits: false, last_seen: 0 });

        let plan = self.plan.as_ref().filter(|plan| plan.function == target.function && plan.symptom.suits(target))?;
        let is_due = serial == plan.serial || plan.lasts && serial > plan.serial && self.planned < MOST_STRUCK;
        self.planned += u32::from(is_due);
        is_due.then(|| (plan.point, plan.symptom.clone()))
    }
}

/// Reports on one attempt.
pub(super) struct Witness {
    trial: Arc<Shared>,
    recording: Arc<Recording>,
    index: usize,
}

impl Witness {
    pub(super) fn saw(&self, point: Point, has_struck: bool) {
        let events = has_struck.then(|| lock(&self.recording.events).len());
        let trial = &mut *lock(&self.trial);
        trial.struck_after = trial.struck_after.or(events);
        trial.points_seen += 1;
        let Some(sighting) = trial.sightings.get_mut(self.index) else { return };
        sighting.last_seen = trial.points_seen;
        match point {
            Point::Suspension(count) => sighting.suspensions = count,
            Point::Commit => sighting.commits = true,
            Point::BeforeBody | Point::InCommit | Point::AfterBody => {}
        }
    }
}

/// `None` outside a check.
pub(super) fn draw(target: Target) -> Option<(Witness, Option<(Point, Symptom)>)> {
    let environment = sandbox::current()?;
    let shared = environment.existing::<Shared>()?;
    let mut trial = lock(&shared);
    let (index, failure) = (trial.sightings.len(), trial.failure_of(target));
    drop(trial);
    assert!(index < MOST_ATTEMPTS, "`{}` is still being tried after {MOST_ATTEMPTS} attempts", target.function);
    Some((Witness { trial: shared, recording: environment.local(), index }, failure))
}

pub(crate) fn is_running() -> bool {
    sandbox::current().is_some_and(|environment| environment.existing::<Shared>().is_some())
}

/// The part of a backoff that really passes.
pub(crate) fn real_part_of(wait: Duration, follows_injected_fault: bool) -> Duration {
    let Some(shared) = sandbox::current().and_then(|environment| environment.existing::<Shared>()) else { return wait };
    let patience = &mut lock(&shared).patience;
    let part = if follows_injected_fault { Duration::ZERO } else { wait.min(LONGEST_REAL_WAIT).min(*patience) };
    *patience -= part;
    part
}
