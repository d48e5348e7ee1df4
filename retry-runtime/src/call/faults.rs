//! The steps that the feature `chaos` adds to an attempt.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::notes::Notes;
use crate::chaos::strike::{Point, Strike};
use crate::error::InjectedFault;
use crate::time::timer::{self, Blocker, Timer};

pub(super) struct Faults {
    strike: Strike,
    latency: Option<Timer>,
}

impl Faults {
    pub(super) fn new(strike: Strike, notes: Option<&Notes>) -> Self {
        notes.into_iter().for_each(|notes| notes.plan_fault(strike.point()));
        Self { strike, latency: None }
    }

    pub(super) fn block_before_body(&mut self) -> Option<InjectedFault> {
        Blocker::default().sleep(std::mem::take(&mut self.strike.latency));
        self.strike.at(Point::BeforeBody)
    }

    pub(super) fn poll_before_body(&mut self, cx: &mut Context<'_>) -> Poll<Option<InjectedFault>> {
        if !self.strike.latency.is_zero() {
            ready!(self.latency.get_or_insert_with(|| timer::sleep(self.strike.latency)).as_mut().poll(cx));
            self.strike.latency = Duration::ZERO;
        }
        Poll::Ready(self.strike.at(Point::BeforeBody))
    }

    /// Follows each poll of the body, or its one run.
    pub(super) fn after_body(&mut self, has_ended: bool, notes: Option<&Notes>) -> Option<InjectedFault> {
        if !has_ended {
            return self.strike.at_next_suspension();
        }
        let at_commit = [Point::Commit, Point::InCommit].into_iter().filter(|_| notes.is_some_and(Notes::was_at_commit));
        at_commit.chain([Point::AfterBody]).find_map(|point| self.strike.at(point))
    }
}
