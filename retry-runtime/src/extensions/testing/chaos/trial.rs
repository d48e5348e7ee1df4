//! One run of a check: notes the attempts of a scenario, and gives them the fault that is planned.

use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::{Arc, Mutex, OnceLock};

use super::symptom::{Point, Symptom, Target};
use crate::engine::failure::Failure;
use crate::engine::pattern::Pattern;
use crate::engine::sync::lock;
use crate::engine::time::simulation::{self, Simulation};
use crate::extensions::testing::recording::Recording;

/// A fault that lasts ends after so many attempts, or a call that runs for ever would never get
/// past it.
pub(crate) const MOST_STRUCK: u32 = 50;
/// With no waits, a call that fails for ever would spin.
const MOST_ATTEMPTS: usize = 100_000;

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
pub(crate) struct Sighting {
    pub(crate) target: Target,
    pub(crate) serial: u32,
    /// Among the calls of that function, from 1.
    pub(crate) call: u32,
    /// All that it reached, in order, each with its place in the source if that is known.
    pub(crate) points: Vec<(Point, Option<&'static Location<'static>>)>,
    /// Orders the attempts by their ends, and so inner ones before outer.
    pub(crate) last_seen: u64,
}

/// What a function made of the error that a fault gave it.
#[derive(Clone, Copy)]
pub(crate) struct Reaction {
    /// By its own filters.
    pub(crate) is_retried: bool,
    /// Whether it is a conflict or a definite refusal.
    pub(crate) is_without_effect: bool,
}

#[derive(Default)]
pub(crate) struct Trial {
    plan: Option<Plan>,
    pub(crate) sightings: Vec<Sighting>,
    /// How many events had been recorded when the fault first struck.
    pub(crate) struck_after: Option<usize>,
    pub(crate) reaction: Option<Reaction>,
    pub(crate) left_out: Vec<Pattern>,
    planned: u32,
    /// The calls and the attempts of each function.
    counts: BTreeMap<&'static str, (u32, u32)>,
    points_seen: u64,
}

/// A sandbox has a trial only if a check has made it.
fn trial_of(sandbox: &dyn Simulation) -> &OnceLock<Arc<Mutex<Trial>>> {
    sandbox.tables().get_or_init(OnceLock::new)
}

impl Trial {
    pub(crate) fn begin(sandbox: &dyn Simulation, plan: Option<Plan>) -> Arc<Mutex<Self>> {
        let trial = Self {
            plan,
            ..Self::default()
        };
        trial_of(sandbox)
            .get_or_init(|| Arc::new(Mutex::new(trial)))
            .clone()
    }

    /// That which this thread is in.
    pub(crate) fn current() -> Option<Arc<Mutex<Self>>> {
        trial_of(&*simulation::current()?).get().cloned()
    }

    fn failure_of(&mut self, target: Target) -> Option<(Point, Symptom)> {
        let (calls, attempts) = self.counts.entry(target.function).or_default();
        *calls += u32::from(target.attempt == 1);
        *attempts += 1;
        let serial = *attempts;
        self.sightings.push(Sighting {
            target,
            serial,
            call: *calls,
            points: Vec::new(),
            last_seen: 0,
        });

        let is_for_it =
            |plan: &&Plan| plan.function == target.function && plan.symptom.suits(target.exposure);
        let plan = self.plan.as_ref().filter(is_for_it)?;
        let is_due = serial == plan.serial
            || plan.lasts && serial > plan.serial && self.planned < MOST_STRUCK;
        self.planned += u32::from(is_due);
        is_due.then(|| (plan.point, plan.symptom.clone()))
    }
}

/// Reports on one attempt.
pub(super) struct Witness {
    trial: Arc<Mutex<Trial>>,
    sandbox: Arc<dyn Simulation>,
    index: usize,
    was_struck: bool,
}

impl Witness {
    pub(super) fn saw(
        &mut self,
        point: Point,
        location: Option<&'static Location<'static>>,
        has_struck: bool,
    ) {
        self.was_struck |= has_struck;
        let events = has_struck.then(|| lock(&Recording::of(&*self.sandbox).events).len());
        let trial = &mut *lock(&self.trial);
        trial.struck_after = trial.struck_after.or(events);
        trial.points_seen += 1;
        // Only the runs without a fault decide which faults are tried.
        let is_clean = trial.plan.is_none();
        if let Some(sighting) = trial.sightings.get_mut(self.index).filter(|_| is_clean) {
            sighting.last_seen = trial.points_seen;
            sighting.points.push((point, location));
        }
    }

    pub(super) fn saw_failure(&self, failure: &Failure) {
        if self.was_struck {
            lock(&self.trial).reaction.get_or_insert(Reaction {
                is_retried: failure.is_retryable(),
                is_without_effect: failure.had_no_effect(),
            });
        }
    }
}

/// `None` outside a check.
pub(super) fn draw(target: Target) -> Option<(Witness, Option<(Point, Symptom)>)> {
    let sandbox = simulation::current()?;
    let shared = trial_of(&*sandbox).get()?.clone();
    let mut trial = lock(&shared);
    let index = trial.sightings.len();
    let failure = trial.failure_of(target);
    drop(trial);
    assert!(
        index < MOST_ATTEMPTS,
        "`{}` is still being tried after {MOST_ATTEMPTS} attempts",
        target.function
    );
    let witness = Witness {
        trial: shared,
        sandbox,
        index,
        was_struck: false,
    };
    Some((witness, failure))
}
