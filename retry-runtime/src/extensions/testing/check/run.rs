//! One run of a scenario, with or without a fault.

use std::fmt::Debug;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use super::finding::Ending;
use crate::engine::events::{Event, Reason};
use crate::engine::sync::lock;
use crate::engine::time::simulation::RuntimeInSimulation;
use crate::extensions::testing::chaos::trial::{Plan, Reaction, Sighting, Trial};
use crate::extensions::testing::recording::Recording;
use crate::extensions::testing::sandbox::environment::Environment;
use crate::extensions::testing::sandbox::handle::SandboxHandle;

#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// The real time that a run's waits may take.
    pub(super) patience: Duration,
    /// And the run itself.
    pub(super) longest: Option<Duration>,
}

/// Two checks on one runtime take turns, since its tasks could belong to either.
async fn take_over_runtime(sandbox: &SandboxHandle) -> RuntimeInSimulation {
    loop {
        match RuntimeInSimulation::enter(sandbox.0.clone()) {
            Some(entered) => return entered,
            None => futures_timer::Delay::new(Duration::from_millis(1)).await,
        }
    }
}

/// What became of one run of the scenario.
pub(super) struct Run<T> {
    pub(super) ending: Ending<T>,
    /// Without those of the functions that are left out.
    pub(super) sightings: Vec<Sighting>,
    pub(super) reaction: Option<Reaction>,
    /// An attempt that had no fault was retried, perhaps too soon for its server.
    pub(super) has_failed_by_itself: bool,
    was_struck: bool,
    /// This and the next two are of what followed the fault.
    was_retried: bool,
    was_ruled_out: bool,
    was_stopped_by_effect: bool,
    has_fallen_back: bool,
}

impl<T: PartialEq> Run<T> {
    pub(super) async fn of<E: Debug>(
        scenario: &mut impl AsyncFnMut() -> Result<T, E>,
        plan: Option<Plan>,
        pace: Pace,
    ) -> Self {
        let sandbox = SandboxHandle(Arc::new(Environment::for_check(pace.patience)));
        let trial = Trial::begin(&*sandbox.0, plan);
        let ending = {
            let _runtime = take_over_runtime(&sandbox).await;
            let mut running = pin!(sandbox.scope(async { scenario().await }));
            // Not the executor's timer, which a paused clock would skip to.
            let mut hung = pace.longest.map(futures_timer::Delay::new);
            poll_fn(
                |cx| match catch_unwind(AssertUnwindSafe(|| running.as_mut().poll(cx))) {
                    Ok(Poll::Ready(result)) => {
                        Poll::Ready(result.map_or_else(|error| Ending::failed(&error), Ending::Ok))
                    }
                    Ok(Poll::Pending) => hung
                        .as_mut()
                        .map_or(Poll::Pending, |it| Pin::new(it).poll(cx))
                        .map(|()| Ending::Hung),
                    Err(panic) => Poll::Ready(Ending::panicked(&*panic)),
                },
            )
            .await
        };

        let Trial {
            mut sightings,
            struck_after,
            reaction,
            left_out,
            ..
        } = std::mem::take(&mut *lock(&trial));
        sightings.retain(|it| !left_out.iter().any(|name| name.matches(it.target.function)));
        let recording = Recording::of(&*sandbox.0);
        let events = lock(&recording.events);
        let since_fault = || events.iter().skip(struck_after.unwrap_or(usize::MAX));
        let has_ended = |wanted| {
            since_fault().any(|it| matches!(it, Event::End { reason, .. } if *reason == wanted))
        };
        let was_retried = since_fault().any(|event| matches!(event, Event::Retry { .. }));
        let is_ruled_out = |it: &Event| {
            matches!(
                it,
                Event::End {
                    reason: Reason::Permanent,
                    injected: true,
                    ..
                }
            )
        };
        Self {
            ending,
            sightings,
            reaction,
            has_failed_by_itself: events.iter().any(|event| {
                matches!(
                    event,
                    Event::Retry {
                        injected: false,
                        ..
                    }
                )
            }),
            was_struck: struck_after.is_some(),
            was_retried,
            was_ruled_out: !was_retried && since_fault().any(is_ruled_out),
            was_stopped_by_effect: [Reason::InDoubt, Reason::Committed, Reason::NotRepeatable]
                .into_iter()
                .any(has_ended),
            has_fallen_back: recording.fallbacks.load(Relaxed) > 0,
        }
    }

    /// Whether nothing was repeated, because something may have taken effect.
    pub(super) fn was_rightly_stopped(&self) -> bool {
        self.was_stopped_by_effect && !self.was_retried
    }

    pub(super) fn is_finding(&self, expected: &T, fault_lasts: bool) -> bool {
        match &self.ending {
            _ if !self.was_struck || self.was_ruled_out => false,
            Ending::Ok(found) => found != expected && !self.has_fallen_back,
            Ending::Failed(_) => !fault_lasts && self.was_retried && !self.was_stopped_by_effect,
            Ending::Panicked(_) | Ending::Hung => true,
        }
    }
}
