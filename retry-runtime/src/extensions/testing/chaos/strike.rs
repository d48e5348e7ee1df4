//! What chaos does to one attempt.

use std::panic::Location;
use std::time::Duration;

use super::symptom::{Point, Stage, Symptom};
#[cfg(feature = "testing")]
use super::trial::Witness;
use crate::engine::error::InjectedFault;

#[derive(Default)]
pub(crate) struct Strike {
    pub(crate) latency: Duration,
    pub(super) failure: Option<(Point, Symptom)>,
    /// How often the attempt has reached each stage.
    counts: [u32; Stage::COUNT],
    #[cfg(feature = "testing")]
    pub(super) witness: Option<Witness>,
}

impl Strike {
    pub(crate) fn is_harmless(&self) -> bool {
        self.latency.is_zero() && self.failure.is_none()
    }

    pub(super) fn is_due_at(&self, stage: Stage) -> bool {
        matches!(&self.failure, Some((point, _)) if point.stage == stage)
    }

    /// The attempt has got this far. Gives the fault, if it is due here.
    #[cfg_attr(not(feature = "testing"), expect(unused_variables))]
    pub(super) fn reach(
        &mut self,
        stage: Stage,
        location: Option<&'static Location<'static>>,
    ) -> Option<InjectedFault> {
        let count = &mut self.counts[stage as usize];
        *count = count.saturating_add(1);
        let point = Point {
            stage,
            count: *count,
        };
        let due = self.failure.take_if(|(due, _)| *due == point);
        #[cfg(feature = "testing")]
        if let Some(witness) = &mut self.witness {
            witness.saw(point, location, due.is_some());
        }
        due.map(|(_, symptom)| symptom.into_fault())
    }
}
