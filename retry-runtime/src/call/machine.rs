//! The state machine that makes every decision, for sync and async alike.
//!
//! A call only gets one when an attempt fails or something is watching. It is not generic, so a program holds one copy.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::nesting::{self, Nested};
use super::{Setup, Site};
use crate::__private::{Filter, Report};
use crate::events::Reason;
use crate::events::publish::{self, Ending, Scene};
use crate::policy::Schedule;
use crate::world::clock::{self, Moment, sooner};
use crate::world::timer::{self, Timer};
use crate::world::{Registry, entropy};
use crate::{BreakerState, Policy, RetryInfo, Verdict, on};

pub(super) struct Machine {
    site: &'static Site,
    /// The start of the call or, if nothing was watching then, its first failure.
    since: Moment,
    history: Option<Box<History>>,
    /// Whether chaos touched the latest attempt.
    pub(super) injected: bool,
    has_ended: bool,
}

/// Made when the first retry comes into question.
struct History {
    /// The attempt that is running, or the one that the wait follows.
    attempt: u32,
    max_attempts: u32,
    schedule: Schedule,
    wait: Duration,
    wait_ends: Moment,
    waited: Duration,
    timer: Option<Timer>,
}

impl Machine {
    pub(super) fn new(site: &'static Site) -> Self {
        Self { site, since: clock::now(), history: None, injected: false, has_ended: false }
    }

    #[inline]
    pub(super) fn attempt_number(&self) -> u32 {
        self.history.as_ref().map_or(1, |history| history.attempt)
    }

    pub(super) fn retry_info(&self) -> RetryInfo {
        RetryInfo { attempt: self.attempt_number(), wait: self.history.as_ref().map_or(Duration::ZERO, |h| h.wait) }
    }

    pub(super) fn succeeded(&mut self, setup: Option<&Setup>) {
        self.end(Reason::Success, &self.scene(setup), None);
    }

    /// Returns that the call is over.
    pub(super) fn refused(&mut self, setup: Option<&mut Setup>) -> bool {
        self.injected = false;
        self.end(Reason::Rejected, &self.scene(setup.as_deref()), None);
        give_up(setup);
        true
    }

    /// Returns whether the call is over.
    pub(super) fn failed(&mut self, mut setup: Option<&mut Setup>, report: &Report<'_>, filter: Filter) -> bool {
        let advice = on::advice(report.chain);
        let verdict = filter.verdict(&advice);
        if let Some(Setup { gate: Some(gate), timed_out, .. }) = setup.as_deref_mut() {
            gate.record(verdict.retries() || timed_out.is_some());
        }
        let scene = Scene { error: Some(report), status: advice.status, ..self.scene(setup.as_deref()) };
        let stopped = self.advance(setup.as_deref(), verdict, &scene);
        if stopped.is_some_and(|reason| reason != Reason::Permanent) {
            give_up(setup);
        }
        stopped.is_some()
    }

    /// Returns whether the call is over.
    pub(super) fn unsatisfied(&mut self, mut setup: Option<&mut Setup>) -> bool {
        if let Some(Setup { gate: Some(gate), .. }) = setup.as_deref_mut() {
            gate.record(false);
        }
        self.advance(setup.as_deref(), Verdict::Retry, &self.scene(setup.as_deref())).is_some()
    }

    /// Schedules a retry, or ends the call and says why.
    fn advance(&mut self, setup: Option<&Setup>, verdict: Verdict, scene: &Scene<'_>) -> Option<Reason> {
        let own = setup.and_then(|setup| setup.policy).unwrap_or(self.site.policy);
        let policy = Registry::with(|registry| registry.overrides.apply(self.site.name, own));
        let stopped = self.decide(setup, &policy, verdict).err();
        match stopped {
            None => publish::retry(scene, self.retry_info(), policy.max + 1),
            Some(reason) => self.end(reason, scene, Some(policy.max + 1)),
        }
        stopped
    }

    /// The reasons to stop, in order. The budget comes last, so that only a retry that happens is paid for.
    fn decide(&mut self, setup: Option<&Setup>, policy: &Policy, verdict: Verdict) -> Result<(), Reason> {
        let stop_if = |condition: bool, reason: Reason| if condition { Err(reason) } else { Ok(()) };
        let enclosing = nesting::enclosing();
        let gate = setup.and_then(|setup| setup.gate.as_ref());
        let hint = verdict.hint().unwrap_or_default();

        stop_if(!verdict.retries(), Reason::Permanent)?;
        stop_if(self.attempt_number() > policy.max, Reason::Exhausted)?;
        stop_if(enclosing.run_once, Reason::Nested)?;
        stop_if(setup.is_some_and(|s| s.nested == Some(Nested::Inner) && s.inner_gave_up), Reason::Nested)?;
        stop_if(gate.is_some_and(|gate| gate.state() == BreakerState::Open), Reason::BreakerOpen)?;
        stop_if(hint > policy.longest_hint(), Reason::HintTooLong)?;

        let history = self.history.get_or_insert_with(|| History::new(self.since));
        // A blocking wait does not move a paused tokio clock, but it must still use up the deadline.
        let now = clock::now().max(history.wait_ends);
        let deadline = sooner(setup.and_then(|setup| setup.deadline), enclosing.deadline);
        let time_left = deadline.map_or(Duration::MAX, |deadline| deadline.since(now));
        let shortest = history.schedule.next(policy).max(hint);
        stop_if(time_left.is_zero() || shortest > time_left, Reason::Deadline)?;
        stop_if(setup.and_then(|s| s.budget.as_ref()).is_some_and(|budget| !budget.withdraw()), Reason::Budget)?;

        let longest = policy.longest_hint().max(shortest).min(time_left);
        history.wait = (shortest + history.schedule.hint_jitter(policy, hint)).min(longest);
        history.wait_ends = now.plus(history.wait);
        history.max_attempts = policy.max + 1;
        Ok(())
    }

    pub(super) fn wait_blocking(&mut self) {
        if let Some(history) = &mut self.history {
            timer::block(history.rest_of_wait());
            history.finish_wait();
        }
    }

    pub(super) fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(history) = &mut self.history {
            let timer = history.timer.take().unwrap_or_else(|| timer::sleep(history.rest_of_wait()));
            ready!(history.timer.insert(timer).as_mut().poll(cx));
            history.finish_wait();
        }
        Poll::Ready(())
    }

    fn scene<'a>(&self, setup: Option<&'a Setup>) -> Scene<'a> {
        let gate = setup.and_then(|setup| setup.gate.as_ref());
        Scene { site: self.site, gate, error: None, status: None, injected: self.injected }
    }

    fn end(&mut self, reason: Reason, scene: &Scene<'_>, max_attempts: Option<u32>) {
        let history = self.history.as_deref();
        let ending = Ending {
            reason,
            attempts: self.attempt_number() - u32::from(reason == Reason::Rejected),
            max_attempts: max_attempts.or(history.map(|history| history.max_attempts)),
            since: self.since,
            waited: history.map_or(Duration::ZERO, |history| history.waited),
        };
        publish::end(scene, &ending);
        // Only now, so that if the error's `Display` panics, the call still ends: as `Panicked`.
        self.has_ended = true;
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if !self.has_ended {
            let reason = if std::thread::panicking() { Reason::Panicked } else { Reason::Cancelled };
            self.end(reason, &self.scene(None), None);
        }
    }
}

fn give_up(setup: Option<&mut Setup>) {
    nesting::note_giving_up();
    if let Some(setup) = setup {
        setup.gave_up = true;
    }
}

impl History {
    fn new(since: Moment) -> Box<Self> {
        Box::new(Self {
            attempt: 1,
            max_attempts: 1,
            schedule: Schedule::new(entropy::seed()),
            wait: Duration::ZERO,
            wait_ends: since,
            waited: Duration::ZERO,
            timer: None,
        })
    }

    /// Time spent in `on_retry` and in listeners comes off the wait, which keeps its end inside the deadline.
    fn rest_of_wait(&self) -> Duration {
        self.wait_ends.since(clock::now()).min(self.wait)
    }

    fn finish_wait(&mut self) {
        self.timer = None;
        self.attempt = self.attempt.saturating_add(1);
        self.waited = self.waited.saturating_add(self.wait);
    }
}
