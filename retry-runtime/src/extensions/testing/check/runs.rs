//! Runs a scenario under each fault in turn, and compares what comes out.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::future::poll_fn;
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use super::finding::{Ending, Finding, MOST_RUNS};
use crate::engine::error::http::HttpError;
use crate::engine::events::{Event, Reason};
use crate::engine::sync::lock;
use crate::extensions::testing::chaos::symptom::{Point, Symptom};
use crate::extensions::testing::chaos::trial::{Plan, Sighting, Trial};
use crate::extensions::testing::recording::Recording;
use crate::extensions::testing::sandbox::environment::Environment;
use crate::extensions::testing::sandbox::handle::SandboxHandle;

/// What the waits of a run may take in all, once it looks as if a server needed the time.
const PATIENCE: Duration = Duration::from_secs(3);

/// A run with a fault has hung once it takes this long, on top of ten times what a clean one takes.
const HANGS_AFTER: Duration = Duration::from_secs(10);

/// Tells whether the `#[retry]` functions that `scenario` calls are safe to retry.
///
/// The scenario makes a fresh world, does its work, and returns what must come out the same. It is
/// run without a fault, and then with [each fault in each
/// attempt](crate::guide::testing#the-check). Backoffs are skipped, and real servers work.
///
/// It cannot see an effect that the scenario does not return, nor a race.
///
/// # Panics
///
/// With the first finding, in words. Also if the scenario cannot be checked: it fails or varies
/// without a fault, makes no retried call, has one that no fault can be given to, or needs more
/// than 10,000 runs.
///
/// ```
/// use std::{cell::Cell, io};
/// use retry_runtime::{retry, testing::check_retries};
///
/// #[retry]
/// async fn set(balance: &Cell<u32>, amount: u32) -> io::Result<()> {
///     balance.set(amount); // with `balance.get() + amount`, the check panics
///     Ok(())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// check_retries(async || {
///     let balance = Cell::new(0);
///     set(&balance, 100).await?;
///     io::Result::Ok(balance.get())
/// })
/// .await;
/// # }
/// ```
pub async fn check_retries<T: PartialEq + Debug, E: Debug>(
    scenario: impl AsyncFnMut() -> Result<T, E>,
) {
    if let Err(finding) = check(scenario).await {
        panic!("{finding}");
    }
}

/// [`check_retries`] for a plain closure.
///
/// # Panics
///
/// As that does.
///
/// ```should_panic
/// use retry_runtime::{retry, testing::check_retries_blocking};
///
/// #[retry]
/// fn add(balance: &mut u32, amount: u32) -> std::io::Result<u32> {
///     *balance += amount;
///     Ok(*balance)
/// }
///
/// check_retries_blocking(|| add(&mut 0, 100)); // 200, after a lost reply
/// ```
#[track_caller]
pub fn check_retries_blocking<T: PartialEq + Debug, E: Debug>(
    mut scenario: impl FnMut() -> Result<T, E>,
) {
    // Nothing in it is ever pending.
    let checked = pin!(check(async || scenario())).poll(&mut Context::from_waker(Waker::noop()));
    if let Poll::Ready(Err(finding)) = checked {
        panic!("{finding}");
    }
}

async fn check<T: PartialEq + Debug, E: Debug>(
    mut scenario: impl AsyncFnMut() -> Result<T, E>,
) -> Result<(), Finding> {
    let mut pace = Pace {
        patience: Duration::ZERO,
        longest: None,
    };
    let (expected, sightings) = loop {
        let (start, first) = (Instant::now(), Run::of(&mut scenario, None, pace).await);
        let second = Run::of(&mut scenario, None, pace).await;
        let may_need_time =
            pace.patience.is_zero() && (first.has_failed_by_itself || second.has_failed_by_itself);
        match (first.ending, second.ending) {
            (Ending::Ok(one), Ending::Ok(other)) if one == other => {
                pace.longest = Some(HANGS_AFTER + 5 * start.elapsed());
                break (one, second.sightings);
            }
            _ if may_need_time => pace.patience = PATIENCE,
            (one @ Ending::Ok(_), other) => {
                return Err(Finding::Varies(one.in_words(), other.in_words()));
            }
            (failure, _) => return Err(Finding::FailsWithoutFault(failure.in_words())),
        }
    };
    let mut never_retried =
        BTreeSet::from_iter(sightings.iter().map(|sighting| sighting.target.function));
    for (sighting, point, lasts) in schedules(sightings)? {
        for symptom in symptoms(point)
            .into_iter()
            .filter(|symptom| symptom.suits(sighting.target))
        {
            let plan = Plan {
                function: sighting.target.function,
                serial: sighting.serial,
                point,
                symptom,
                lasts,
            };
            let mut run = Run::of(&mut scenario, Some(plan.clone()), pace).await;
            if run.is_finding(&expected, lasts)
                && run.has_failed_by_itself
                && pace.patience.is_zero()
            {
                run = Run::of(
                    &mut scenario,
                    Some(plan.clone()),
                    Pace {
                        patience: PATIENCE,
                        ..pace
                    },
                )
                .await;
            }
            if run.is_finding(&expected, lasts) {
                let (expected, found) = (format!("{expected:?}"), run.ending.in_words());
                let was_rightly_stopped = run.was_stopped_by_effect && !run.was_retried;
                return Err(Finding::Unsafe {
                    plan: plan.into(),
                    sighting: sighting.into(),
                    expected,
                    found,
                    was_rightly_stopped,
                });
            }
            // The function may retry the same fault under another error.
            if !run.was_ruled_out {
                never_retried.remove(plan.function);
                break;
            }
        }
    }
    for function in never_retried {
        eprintln!(
            "note: the filters of `{function}` retry no injected fault, so its own retries were \
             not checked"
        );
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Pace {
    /// The real time that a run's waits may take.
    patience: Duration,
    /// And the run itself.
    longest: Option<Duration>,
}

/// The shortest first, and among those the innermost function first. `true` stands for a fault that
/// lasts.
fn schedules(mut sightings: Vec<Sighting>) -> Result<Vec<(Sighting, Point, bool)>, Finding> {
    if sightings.is_empty() {
        return Err(Finding::NoCall);
    }
    let mut targets = sightings.iter().map(|sighting| sighting.target);
    if let Some(target) = targets.find(|target| !target.takes_io && !target.takes_http) {
        return Err(Finding::TakesNoFault(target.function));
    }
    let runs = |sighting: &Sighting| {
        2 * (2 + 2 * usize::from(sighting.commits) + sighting.suspensions as usize)
    };
    if sightings.iter().map(runs).sum::<usize>() > MOST_RUNS {
        return Err(Finding::too_long(
            sightings
                .iter()
                .map(|sighting| (sighting.target.function, runs(sighting))),
        ));
    }
    sightings.sort_by_key(|sighting| sighting.last_seen);
    let mut once = Vec::new();
    for point in [Point::BeforeBody, Point::AfterBody] {
        once.extend(sightings.iter().map(|it| (*it, point)));
    }
    for point in [Point::Commit, Point::InCommit] {
        once.extend(
            sightings
                .iter()
                .filter(|it| it.commits)
                .map(|it| (*it, point)),
        );
    }
    once.extend(
        sightings
            .iter()
            .flat_map(|it| (1..=it.suspensions).map(|count| (*it, Point::Suspension(count)))),
    );
    Ok([false, true]
        .into_iter()
        .flat_map(|lasts| once.iter().map(move |(it, point)| (*it, *point, lasts)))
        .collect())
}

fn symptoms(point: Point) -> Vec<Symptom> {
    let status = |status| Symptom::Http(HttpError::new(status));
    match point {
        Point::BeforeBody => {
            vec![
                Symptom::Io(ErrorKind::ConnectionRefused),
                Symptom::Io(ErrorKind::TimedOut),
                status(503),
            ]
        }
        Point::Commit => vec![
            Symptom::Io(ErrorKind::Deadlock),
            Symptom::Io(ErrorKind::ConnectionRefused),
            status(503),
        ],
        Point::Suspension(_) | Point::InCommit | Point::AfterBody => Symptom::unclear(),
    }
}

/// What became of one run of the scenario.
struct Run<T> {
    ending: Ending<T>,
    sightings: Vec<Sighting>,
    /// An attempt that had no fault was retried, perhaps too soon for its server.
    has_failed_by_itself: bool,
    was_struck: bool,
    /// This and the next two are of what followed the fault.
    was_retried: bool,
    was_ruled_out: bool,
    was_stopped_by_effect: bool,
    has_fallen_back: bool,
}

impl<T: PartialEq> Run<T> {
    async fn of<E: Debug>(
        scenario: &mut impl AsyncFnMut() -> Result<T, E>,
        plan: Option<Plan>,
        pace: Pace,
    ) -> Self {
        let sandbox = SandboxHandle(Arc::new(Environment::for_check(pace.patience)));
        let trial = Trial::begin(&*sandbox.0, plan);
        let ending = {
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
            sightings,
            struck_after,
            ..
        } = std::mem::take(&mut *lock(&trial));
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

    fn is_finding(&self, expected: &T, fault_lasts: bool) -> bool {
        match &self.ending {
            _ if !self.was_struck || self.was_ruled_out => false,
            Ending::Ok(found) => found != expected && !self.has_fallen_back,
            Ending::Failed(_) => !fault_lasts && self.was_retried && !self.was_stopped_by_effect,
            Ending::Panicked(_) | Ending::Hung => true,
        }
    }
}
