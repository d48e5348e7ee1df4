//! Chaos as a guard, which wraps each attempt of a build that has the feature.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::injections;
use super::strike::Strike;
use super::symptom::{Point, Target};
use crate::engine::attempt::Attempt;
use crate::engine::error::InjectedFault;
use crate::engine::guard::{Admission, Guard, Interruption, Obstacle};
use crate::engine::site::Site;
use crate::engine::sync::lock;
use crate::engine::time::timer::{self, Blocker, Purpose, Timer};

/// It comes last among a call's guards, so it only draws a fault for an attempt that will run.
#[derive(Default)]
pub struct ChaosGuard<'a> {
    /// Whether the function can take an io error, and an HTTP status. With `None`, its driver says
    /// so for each attempt.
    takes: Option<(bool, bool)>,
    commit: Option<&'a CommitFault>,
    strike: Option<Box<Strike>>,
    latency: Option<Timer>,
}

/// Where the guard and the code of a `transaction` agree on a fault at the commit.
#[derive(Default)]
pub struct CommitFault {
    planned: Mutex<Option<Point>>,
    was_reached: AtomicBool,
}

impl CommitFault {
    /// Whether the transaction has to leave out its commit. The fault then replaces its result.
    pub fn strikes(&self, attempt: Attempt<'_>) -> bool {
        self.was_reached.store(true, Relaxed);
        let point = *lock(&self.planned);
        // After the body, it is the reply to the commit that gets lost.
        if matches!(point, Some(Point::InCommit | Point::AfterBody)) {
            attempt.committing().in_doubt();
        }
        matches!(point, Some(Point::Commit | Point::InCommit))
    }

    fn plan(&self, point: Option<Point>) {
        *lock(&self.planned) = point;
        self.was_reached.store(false, Relaxed);
    }
}

impl<'a> ChaosGuard<'a> {
    #[inline]
    pub fn new(takes_io: bool, takes_http: bool, commit: Option<&'a CommitFault>) -> Self {
        Self {
            takes: Some((takes_io, takes_http)),
            commit,
            strike: None,
            latency: None,
        }
    }

    /// Draws what happens to this attempt, and says whether that is anything.
    #[inline]
    pub(crate) fn draw(&mut self, site: &'static Site, attempt: u32, takes: (bool, bool)) -> bool {
        if !injections::may_strike() {
            return false;
        }
        let (takes_io, takes_http) = takes;
        let target = Target {
            function: site.name(),
            attempt,
            takes_io,
            takes_http,
        };
        let Some(strike) = injections::draw(target) else {
            return false;
        };
        if let Some(commit) = self.commit {
            commit.plan(strike.point());
        }
        !self.strike.insert(Box::new(strike)).is_harmless()
    }
}

fn interrupt(fault: Option<InjectedFault>) -> Result<(), Interruption> {
    fault.map_or(Ok(()), |fault| Err(Interruption::Injected(fault)))
}

impl Guard for ChaosGuard<'_> {
    #[inline]
    fn admit(&mut self, admission: &mut Admission) -> Result<(), Obstacle> {
        if let Some(takes) = self.takes {
            admission.is_injected = self.draw(admission.site, admission.number, takes);
        }
        Ok(())
    }

    #[inline]
    fn poll_start(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Interruption>> {
        let Some(strike) = &mut self.strike else {
            return Poll::Ready(Ok(()));
        };
        if !strike.latency.is_zero() {
            let start = || timer::start(Purpose::Delay, strike.latency);
            ready!(self.latency.get_or_insert_with(start).as_mut().poll(cx));
            strike.latency = Duration::ZERO;
        }
        Poll::Ready(interrupt(strike.at(Point::BeforeBody)))
    }

    #[inline]
    fn block_start(&mut self) -> Result<(), Interruption> {
        let Some(strike) = &mut self.strike else {
            return Ok(());
        };
        timer::block(
            &Blocker::default(),
            Purpose::Delay,
            std::mem::take(&mut strike.latency),
        );
        interrupt(strike.at(Point::BeforeBody))
    }

    #[inline]
    fn after_poll(&mut self, has_ended: bool) -> Result<(), Interruption> {
        let Some(strike) = &mut self.strike else {
            return Ok(());
        };
        if !has_ended {
            return interrupt(strike.at_next_suspension());
        }
        let was_at_commit = self
            .commit
            .is_some_and(|commit| commit.was_reached.load(Relaxed));
        let at_commit = [Point::Commit, Point::InCommit]
            .into_iter()
            .filter(|_| was_at_commit);
        interrupt(
            at_commit
                .chain([Point::AfterBody])
                .find_map(|point| strike.at(point)),
        )
    }

    fn restart(&mut self) {
        *self = self.another();
        if let Some(commit) = self.commit {
            commit.plan(None);
        }
    }

    fn another(&self) -> Self {
        Self {
            strike: None,
            latency: None,
            ..*self
        }
    }
}
