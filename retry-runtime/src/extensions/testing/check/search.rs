//! Tries each fault in turn, and compares what comes out.
//!
//! Two clean runs give the expected result, and the attempts to strike. Then each function is
//! refused with one error after another, to learn which it retries. Then each spot gets its fault.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::{Duration, Instant};

use super::errors::{self, Errors, Need};
use super::finding::{Culprit, Ending, Finding};
use super::run::{Pace, Run};
use super::schedule::{self, Spot};
use crate::extensions::testing::chaos::symptom::{Stage, Symptom};
use crate::extensions::testing::chaos::trial::{Plan, Reaction, Sighting};

/// What the waits of a run may take in all, once it looks as if a server needed the time.
const PATIENCE: Duration = Duration::from_secs(3);

/// A run with a fault has hung once it takes this long, on top of ten times what a clean one takes.
const HANGS_AFTER: Duration = Duration::from_secs(10);

pub(super) async fn check<T: PartialEq + Debug, E: Debug>(
    scenario: impl AsyncFnMut() -> Result<T, E>,
) -> Result<(), Finding> {
    let (mut search, attempts) = Search::begin(scenario).await?;
    let spots = schedule::spots(&attempts)?;

    let mut errors = BTreeMap::new();
    for attempt in &attempts {
        let function = attempt.target.function;
        if !errors.contains_key(function) {
            errors.insert(function, search.learn_errors(attempt).await?);
        }
    }
    for lasts in [false, true] {
        for spot in &spots {
            let of_function = errors.get(spot.attempt.target.function);
            if let Some(symptom) = of_function.and_then(|errors| errors.choose(spot.need)) {
                search.strike(spot, symptom, lasts).await?;
            }
        }
    }
    // This comes last, so that it hides no bug in the other functions.
    errors.retain(|_, errors| errors.choose(Need::Refusal).is_none());
    match errors.into_keys().next() {
        Some(function) => Err(Finding::RetriesNoFault(function)),
        None => Ok(()),
    }
}

struct Search<Scenario, T> {
    scenario: Scenario,
    expected: T,
    pace: Pace,
}

impl<Scenario, T, E> Search<Scenario, T>
where
    Scenario: AsyncFnMut() -> Result<T, E>,
    T: PartialEq + Debug,
    E: Debug,
{
    /// Makes the clean runs, and gives their attempts too.
    async fn begin(mut scenario: Scenario) -> Result<(Self, Vec<Sighting>), Finding> {
        let mut pace = Pace {
            patience: Duration::ZERO,
            longest: None,
        };
        loop {
            let start = Instant::now();
            let first = Run::of(&mut scenario, None, pace).await;
            let second = Run::of(&mut scenario, None, pace).await;
            let may_need_time = pace.patience.is_zero()
                && (first.has_failed_by_itself || second.has_failed_by_itself);
            match (first.ending, second.ending) {
                (Ending::Ok(expected), Ending::Ok(other)) if expected == other => {
                    pace.longest = Some(HANGS_AFTER + 5 * start.elapsed());
                    let search = Self {
                        scenario,
                        expected,
                        pace,
                    };
                    return Ok((search, second.sightings));
                }
                _ if may_need_time => pace.patience = PATIENCE,
                (one @ Ending::Ok(_), other) => {
                    return Err(Finding::Varies(one.in_words(), other.in_words()));
                }
                (failure, _) => return Err(Finding::FailsWithoutFault(failure.in_words())),
            }
        }
    }

    async fn learn_errors(&mut self, attempt: &Sighting) -> Result<Errors, Finding> {
        let mut stages = attempt.points.iter().map(|(point, _)| point.stage);
        let is_transaction = stages.any(|stage| stage == Stage::BeforeCommit);
        let mut errors = Errors::default();
        for symptom in errors::candidates(attempt.target.exposure, is_transaction) {
            let spot = Spot::before_body(attempt);
            if let Some(reaction) = self.strike(&spot, symptom.clone(), false).await? {
                errors.learn(symptom, reaction);
            }
            if errors.are_complete() {
                break;
            }
        }
        Ok(errors)
    }

    /// Gives what the function made of the fault, unless the run never got to it.
    async fn strike(
        &mut self,
        spot: &Spot<'_>,
        symptom: Symptom,
        lasts: bool,
    ) -> Result<Option<Reaction>, Finding> {
        let plan = Plan {
            function: spot.attempt.target.function,
            serial: spot.attempt.serial,
            point: spot.point,
            symptom,
            lasts,
        };
        let mut run = Run::of(&mut self.scenario, Some(plan.clone()), self.pace).await;
        let may_need_time = run.has_failed_by_itself && self.pace.patience.is_zero();
        if may_need_time && run.is_finding(&self.expected, lasts) {
            let patient = Pace {
                patience: PATIENCE,
                ..self.pace
            };
            run = Run::of(&mut self.scenario, Some(plan.clone()), patient).await;
        }
        if !run.is_finding(&self.expected, lasts) {
            return Ok(run.reaction);
        }
        Err(Finding::Unsafe(Box::new(Culprit {
            plan,
            target: spot.attempt.target,
            call: spot.attempt.call,
            location: spot.location,
            expected: format!("{:?}", self.expected),
            was_rightly_stopped: run.was_rightly_stopped(),
            found: run.ending.in_words(),
        })))
    }
}
