//! Chaos as a guard, which wraps each attempt of a build that has the feature.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::injections;
use super::steps::{NextSteps, Steps};
use super::symptom::{Exposure, Stage, Target};
#[cfg(feature = "testing")]
use crate::engine::failure::Failure;
use crate::engine::guard::{Admission, Guard, Interruption, Obstacle};
use crate::engine::site::Site;
#[cfg(feature = "testing")]
use crate::engine::sync::lock;
use crate::engine::time::timer::{self, Blocker, Purpose, Timer};

/// It comes last among a call's guards, so it only draws a fault for an attempt that will run.
#[derive(Default)]
pub struct ChaosGuard<'a> {
    /// With `None`, the call's driver gives the exposure for each attempt.
    function: Option<(Exposure, &'a NextSteps)>,
    steps: Steps,
    /// What is left to do before the body. `None` once that has begun.
    start: Option<Start>,
}

struct Start {
    latency: Duration,
    timer: Option<Timer>,
}

impl<'a> ChaosGuard<'a> {
    #[inline]
    pub fn new(exposure: Exposure, next_steps: &'a NextSteps) -> Self {
        Self {
            function: Some((exposure, next_steps)),
            ..Self::default()
        }
    }

    /// Draws what happens to this attempt, and says whether that is anything.
    #[inline]
    pub(crate) fn draw(&mut self, site: &'static Site, attempt: u32, exposure: Exposure) -> bool {
        if !injections::may_strike() {
            return false;
        }
        let target = Target {
            function: site.name(),
            attempt,
            exposure,
        };
        let Some(strike) = injections::draw(target) else {
            return false;
        };
        let is_harmless = strike.is_harmless();
        self.start = Some(Start {
            latency: strike.latency,
            timer: None,
        });
        self.steps = Steps(Some(Arc::new(Mutex::new(strike))));
        if let Some((_, next_steps)) = self.function {
            next_steps.put(self.steps.clone());
        }
        !is_harmless
    }

    fn interrupt_at(&self, stage: Stage) -> Result<(), Interruption> {
        match self.steps.reach(stage, None) {
            Some(fault) => Err(Interruption::Injected(fault)),
            None => Ok(()),
        }
    }
}

impl Guard for ChaosGuard<'_> {
    #[inline]
    fn admit(&mut self, admission: &mut Admission) -> Result<(), Obstacle> {
        if let Some((exposure, _)) = self.function {
            admission.is_injected = self.draw(admission.site, admission.number, exposure);
        }
        Ok(())
    }

    #[inline]
    fn poll_start(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Interruption>> {
        let Some(Start { latency, timer }) = &mut self.start else {
            return Poll::Ready(Ok(()));
        };
        if !latency.is_zero() {
            let start = || timer::start(Purpose::Delay, *latency);
            ready!(timer.get_or_insert_with(start).as_mut().poll(cx));
        }
        self.start = None;
        Poll::Ready(self.interrupt_at(Stage::BeforeBody))
    }

    #[inline]
    fn block_start(&mut self) -> Result<(), Interruption> {
        let Some(start) = self.start.take() else {
            return Ok(());
        };
        timer::block(&Blocker::default(), Purpose::Delay, start.latency);
        self.interrupt_at(Stage::BeforeBody)
    }

    #[inline]
    fn after_poll(&mut self, has_ended: bool) -> Result<(), Interruption> {
        self.interrupt_at(if has_ended {
            Stage::AfterBody
        } else {
            Stage::Suspension
        })
    }

    #[cfg(feature = "testing")]
    fn failed(&mut self, failure: &Failure) {
        if let Some(strike) = &self.steps.0 {
            if let Some(witness) = &lock(strike).witness {
                witness.saw_failure(failure);
            }
        }
    }

    fn restart(&mut self) {
        *self = self.another();
    }

    fn another(&self) -> Self {
        Self {
            function: self.function,
            ..Self::default()
        }
    }
}
