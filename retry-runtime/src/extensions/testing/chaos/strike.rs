//! What chaos does to one attempt.

use std::time::Duration;

use super::symptom::{Point, Symptom};
#[cfg(feature = "testing")]
use super::trial::Witness;
use crate::engine::error::InjectedFault;

#[derive(Default)]
pub(crate) struct Strike {
    pub(crate) latency: Duration,
    pub(super) failure: Option<(Point, Symptom)>,
    suspensions: u32,
    #[cfg(feature = "testing")]
    pub(super) witness: Option<Witness>,
}

impl Strike {
    pub(crate) fn is_harmless(&self) -> bool {
        self.latency.is_zero() && self.failure.is_none()
    }

    pub(crate) fn point(&self) -> Option<Point> {
        self.failure.as_ref().map(|(point, _)| *point)
    }

    /// Gives the fault, if it is due at this point.
    pub(crate) fn at(&mut self, point: Point) -> Option<InjectedFault> {
        let due = self.failure.take_if(|(due, _)| *due == point);
        #[cfg(feature = "testing")]
        if let Some(witness) = &self.witness {
            witness.saw(point, due.is_some());
        }
        due.map(|(_, symptom)| symptom.into_fault())
    }

    pub(crate) fn at_next_suspension(&mut self) -> Option<InjectedFault> {
        self.suspensions = self.suspensions.saturating_add(1);
        self.at(Point::Suspension(self.suspensions))
    }
}
