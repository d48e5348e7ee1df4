//! What can stand between a call and its next attempt.

use std::error::Error;
use std::time::Duration;

use super::guarded::Obstacle;
use super::run::AnyRunning;
use super::settle::{Exempt, jittered};
use super::state::State;
use super::wait::{Pause, Purpose};
use crate::scope::{self, InnerCalls, Ledger};
use crate::error::{CircuitOpen, LimitExceeded};
use crate::policy::Reason;

/// A probe in flight, or whoever forced a breaker open, may close it long before its `retry_in`.
const LOOK_AT_GUARD_EVERY: Duration = Duration::from_secs(1);

/// The answer of [`Call::ready`](super::Call::ready).
#[derive(Debug)]
#[must_use]
pub enum Ready {
    /// An attempt has its permits; run it now.
    Go,
    /// [`Wait`](super::Call::wait), and ask again.
    Wait,
    /// The call has ended.
    Refused(Refusal),
}

/// Why a call ended before its next attempt.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Refusal {
    /// The breaker refused it.
    Open(CircuitOpen),
    /// The limiter refused it.
    Limited(LimitExceeded),
    /// The signal of the option `shutdown` was set.
    ShutDown,
}

impl Refusal {
    pub(super) fn reason(&self) -> Reason {
        match self {
            Self::Open(_) => Reason::Rejected,
            Self::Limited(_) => Reason::Limited,
            Self::ShutDown => Reason::Shutdown,
        }
    }

    /// The guard's own error.
    #[must_use]
    pub fn into_error(self) -> Box<dyn Error + Send + Sync> {
        match self {
            Self::Open(open) => open.into(),
            Self::Limited(exceeded) => exceeded.into(),
            Self::ShutDown => "the program is shutting down".into(),
        }
    }
}

/// All but [`Ready::Go`], so that the optimizer knows that no cold step gives that.
pub(super) enum Halt {
    Wait,
    Refused(Refusal),
}

impl From<Halt> for Ready {
    #[inline(always)]
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Wait => Self::Wait,
            Halt::Refused(refusal) => Self::Refused(refusal),
        }
    }
}

impl State {
    /// Takes up a call that has waited. `None` leaves it to the guards.
    #[cold]
    pub(super) fn go_on(&mut self, running: &mut AnyRunning<'_>) -> Option<Halt> {
        let history = self.history(0);
        if !history.is_shut_down && history.pause.is_some() {
            return Some(Halt::Wait);
        }
        let was_refused_in_queue = std::mem::take(&mut history.was_refused_in_queue);
        match history.refusal.take() {
            refusal if history.is_shut_down => Some(self.refuse(refusal.unwrap_or(Refusal::ShutDown), running)),
            Some(refusal) if was_refused_in_queue => Some(self.meet(Obstacle::Refused(refusal), running)),
            _ => None,
        }
    }

    #[cold]
    pub(super) fn begin_attempt(&mut self, running: &mut AnyRunning<'_>) {
        self.injected = false;
        if self.is_worker() {
            self.scope.change_ledger(Ledger::move_on);
        }
        if scope::may_be_held() && scope::read(|inherited| inherited.holds(self.scope.function)) {
            // Open, so that its success is heard of, and lifts the hold.
            self.open(None);
        }
        if self.has_history() {
            let now = self.now();
            let history = self.history(0);
            history.attempts = history.attempts.saturating_add(1);
            history.attempt_start = Some(now);
            history.holds.iter().for_each(|holds| running.add_holds(holds.clone()));
        }
    }

    #[cold]
    pub(super) fn meet(&mut self, obstacle: Obstacle, running: &mut AnyRunning<'_>) -> Halt {
        let pause = match &obstacle {
            Obstacle::Refused(Refusal::Open(open)) => self.pause_for_breaker(open, running),
            Obstacle::Refused(Refusal::Limited(exceeded)) => self.pause_for_limiter(exceeded, running),
            _ => None,
        };
        let (pause, refusal) = match (obstacle, pause) {
            (Obstacle::Refused(refusal), None) => return self.refuse(refusal, running),
            (Obstacle::Refused(refusal), pause) => (pause, Some(refusal)),
            (Obstacle::NotFree(_), _) => (Some(Pause::in_queue()), None),
        };
        self.injected = false;
        let history = self.history(0);
        history.pause = pause;
        history.refusal = refusal;
        Halt::Wait
    }

    /// A call that runs for ever waits for the breaker, if it has the time.
    fn pause_for_breaker(&self, open: &CircuitOpen, running: &AnyRunning<'_>) -> Option<Pause> {
        let policy = Some(self.policy(running.options())).filter(|policy| policy.is_forever())?;
        let now = self.now();
        let limits = self.limits(running, &InnerCalls::default(), Exempt::No, now);
        let wait = open.retry_in().min(LOOK_AT_GUARD_EVERY);
        // With an open breaker, nothing can come of waiting for less than its cooldown.
        let shortest = if limits.breaker_is_open { open.retry_in() } else { wait };
        if limits.is_nested || shortest > limits.time_left {
            return None;
        }
        // Loops that all came back at the end of the cooldown would open it again.
        let spread = if policy.has_jitter() { jittered(LOOK_AT_GUARD_EVERY, &policy) } else { wait };
        let wait = spread.min(limits.time_left);
        Some(Pause::new(Purpose::Guard, now, wait, &limits))
    }

    /// A worker outlasts its limiter's refusal, and asks again later.
    fn pause_for_limiter(&self, exceeded: &LimitExceeded, running: &mut AnyRunning<'_>) -> Option<Pause> {
        let policy = Some(self.policy(running.options())).filter(|policy| self.is_worker() && policy.is_forever())?;
        let now = self.now();
        let limits = self.limits(running, &InnerCalls::default(), Exempt::No, now);
        let wait = exceeded.retry_in().unwrap_or_default().min(policy.longest_hint());
        let wait = wait + jittered(LOOK_AT_GUARD_EVERY, &policy);
        running.clear();
        (!limits.is_nested && wait <= limits.time_left).then(|| Pause::new(Purpose::Guard, now, wait, &limits))
    }

    fn refuse(&mut self, mut refusal: Refusal, running: &mut AnyRunning<'_>) -> Halt {
        let is_shut_down = self.past().is_some_and(|history| history.is_shut_down);
        let reason = if is_shut_down { Reason::Shutdown } else { refusal.reason() };
        running.clear();
        self.end_refused(reason, running.options(), !matches!(refusal, Refusal::ShutDown));
        let last_failure = self.past().map(|past| past.last_failure.clone().or(past.last_own_error.clone()));
        match &mut refusal {
            Refusal::Open(open) => open.last_failure = last_failure.unwrap_or_default(),
            Refusal::Limited(exceeded) => exceeded.last_failure = last_failure.unwrap_or_default(),
            Refusal::ShutDown => {}
        }
        Halt::Refused(refusal)
    }
}
