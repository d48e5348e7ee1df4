//! Lists the faults that a scenario could meet, from the attempts of a run without any.

use std::panic::Location;

use super::errors::Need;
use super::finding::{Finding, MOST_RUNS};
use crate::extensions::testing::chaos::symptom::{Point, Stage};
use crate::extensions::testing::chaos::trial::Sighting;

/// One point of one attempt, at which a fault can strike.
#[derive(Clone, Copy)]
pub(super) struct Spot<'a> {
    pub(super) attempt: &'a Sighting,
    pub(super) point: Point,
    pub(super) location: Option<&'static Location<'static>>,
    pub(super) need: Need,
}

impl<'a> Spot<'a> {
    pub(super) fn before_body(attempt: &'a Sighting) -> Self {
        Self {
            attempt,
            point: Stage::BeforeBody.first(),
            location: None,
            need: Need::Refusal,
        }
    }
}

/// The simplest faults come first, and among those the innermost function's.
pub(super) fn spots(attempts: &[Sighting]) -> Result<Vec<Spot<'_>>, Finding> {
    if attempts.is_empty() {
        return Err(Finding::NoCall);
    }
    let mut targets = attempts.iter().map(|attempt| attempt.target);
    if let Some(target) = targets.find(|it| !it.exposure.takes_io && !it.exposure.takes_http) {
        return Err(Finding::TakesNoFault(target.function));
    }
    let mut spots = Vec::from_iter(attempts.iter().flat_map(spots_of));
    // Each is tried once, and then as a fault that lasts.
    if 2 * spots.len() > MOST_RUNS {
        let runs = spots.iter().map(|spot| (spot.attempt.target.function, 2));
        return Err(Finding::too_long(runs));
    }
    spots.sort_by_key(|spot| (rank(spot.point.stage), spot.attempt.last_seen));
    Ok(spots)
}

fn rank(stage: Stage) -> u8 {
    match stage {
        Stage::BeforeBody => 0,
        Stage::BeforeCommit => 1,
        Stage::AfterStep | Stage::AfterBody => 2,
        Stage::InCommit | Stage::AfterCommit => 3,
        Stage::BeforeStep => 4,
        Stage::Suspension => 5,
    }
}

fn spots_of(attempt: &Sighting) -> impl Iterator<Item = Spot<'_>> {
    let mut points = attempt.points.iter().map(|(point, _)| *point);
    // The step after which nothing more can fail, if the attempt has one.
    let final_step = points
        .rfind(|point| point.stage == Stage::AfterStep)
        .filter(|_| attempt.target.exposure.ends_plainly);
    attempt.points.iter().filter_map(move |&(point, location)| {
        let need = match point.stage {
            Stage::AfterBody if final_step.is_some() => return None,
            Stage::BeforeBody | Stage::BeforeStep | Stage::BeforeCommit => Need::Refusal,
            Stage::AfterStep if Some(point) != final_step => Need::LostReplyOrRefusal,
            _ => Need::LostReply,
        };
        Some(Spot {
            attempt,
            point,
            location,
            need,
        })
    })
}
