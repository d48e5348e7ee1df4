//! What can stand between a call and its next attempt.

use std::time::Duration;

use super::limits::{Exempt, jittered};
use super::pause::{Pause, WaitsFor};
use super::state::CallState;
use crate::engine::error::{CircuitOpen, LimitExceeded};
use crate::engine::events;
use crate::engine::guard::{Guard, Obstacle, Overview, Refusal};
use crate::engine::policy::Reason;
use crate::engine::scope::{self, InnerCalls, Ledger};
use crate::engine::span::Span;
use crate::engine::time::clock::Moment;

/// A probe in flight, or whoever forced a breaker open, may close it long before its `retry_in`.
const LOOK_AT_GUARD_EVERY: Duration = Duration::from_secs(1);

/// The answer of [`Call::ready`](crate::call::Call::ready).
#[derive(Debug)]
#[must_use]
// With a tag of its own, the optimizer sees which arm of the loop each answer leads to.
#[repr(u8)]
pub enum Ready {
    /// An attempt has its permits; run it now.
    Go,
    /// [`Wait`](crate::call::Call::wait), and ask again.
    Wait,
    /// The call has ended.
    Refused(Refusal),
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

impl CallState {
    /// Takes up a call that has a history. `None` leaves it to the guards.
    #[inline(always)]
    pub(super) fn resume<G: Guard>(&mut self, guards: &mut G) -> Option<Halt> {
        let history = self.history()?;
        if history.is_shut_down {
            Some(self.shut_down(guards))
        } else if history.pause.is_some() {
            Some(Halt::Wait)
        } else if G::acts() && history.refusal.is_some() {
            self.resume_after_refusal(guards)
        } else {
            None
        }
    }

    #[cold]
    fn shut_down(&mut self, guards: &mut dyn Guard) -> Halt {
        let refusal = self.history_mut().and_then(|it| it.refusal.take());
        self.refuse(refusal.unwrap_or(Refusal::ShutDown), guards)
    }

    #[cold]
    fn resume_after_refusal(&mut self, guards: &mut dyn Guard) -> Option<Halt> {
        let history = self.history_mut()?;
        let was_refused_in_queue = std::mem::take(&mut history.was_refused_in_queue);
        let refusal = history.refusal.take().filter(|_| was_refused_in_queue)?;
        Some(self.meet(Obstacle::Refused(refusal), guards))
    }

    /// Notes an attempt that has been admitted. `now` spares it a reading of the clock.
    #[cold]
    pub(crate) fn begin_attempt(&mut self, now: Option<Moment>, is_timed: bool) {
        self.is_injected = false;
        if self.is_worker() {
            self.scope.change_ledger(Ledger::move_on);
        }
        if is_timed || events::is_observed() {
            self.open(now);
        }
        let start = (is_timed && self.history().is_some()).then(|| self.now());
        if let Some(history) = self.history_mut() {
            history.attempts = history.attempts.saturating_add(1);
            history.attempt_start = start;
        }
    }

    /// Answers a guard that has not admitted the attempt.
    #[cold]
    pub(super) fn meet(&mut self, obstacle: Obstacle, guards: &mut dyn Guard) -> Halt {
        guards.turn_back();
        let (pause, refusal) = match obstacle {
            Obstacle::NotFree(_) => (Pause::in_queue(), None),
            Obstacle::Refused(refusal) => {
                guards.restart();
                match self.pause_after(&refusal, &Overview::of(guards)) {
                    Some(pause) => (pause, Some(refusal)),
                    None => return self.refuse(refusal, guards),
                }
            }
        };
        self.is_injected = false;
        let history = self.make_history(0);
        history.pause = Some(pause);
        history.refusal = refusal;
        Halt::Wait
    }

    /// Only a call that runs for ever outlasts a refusal.
    fn pause_after(&self, refusal: &Refusal, overview: &Overview<'_>) -> Option<Pause> {
        match refusal {
            Refusal::Open(open) => self.pause_for_breaker(open, overview),
            Refusal::Limited(exceeded) if self.is_worker() => {
                self.pause_for_limiter(exceeded, overview)
            }
            _ => None,
        }
    }

    fn pause_for_breaker(&self, open: &CircuitOpen, overview: &Overview<'_>) -> Option<Pause> {
        let policy = Some(self.policy(overview)).filter(|policy| policy.is_forever())?;
        let now = self.now();
        let limits = self.limits(overview, InnerCalls::NONE, Exempt::default());
        let wait = open.retry_in().min(LOOK_AT_GUARD_EVERY);
        // With an open breaker, nothing can come of waiting for less than its cooldown.
        let shortest = if limits.breaker_is_open {
            open.retry_in()
        } else {
            wait
        };
        if limits.is_nested || Span::new(shortest) > limits.time_left {
            return None;
        }
        // Loops that all came back at the end of the cooldown would open it again.
        let wait = if policy.has_jitter() {
            jittered(LOOK_AT_GUARD_EVERY, &policy)
        } else {
            wait
        };
        Some(Pause::new(
            WaitsFor::Guard,
            now,
            Span::new(wait).min(limits.time_left),
            &limits,
        ))
    }

    fn pause_for_limiter(
        &self,
        exceeded: &LimitExceeded,
        overview: &Overview<'_>,
    ) -> Option<Pause> {
        let policy = Some(self.policy(overview)).filter(|policy| policy.is_forever())?;
        let now = self.now();
        let limits = self.limits(overview, InnerCalls::NONE, Exempt::default());
        let asked = Span::new(exceeded.retry_in().unwrap_or_default()).min(policy.longest_hint());
        let wait = asked.plus(Span::new(jittered(LOOK_AT_GUARD_EVERY, &policy)));
        let may_wait = !limits.is_nested && wait <= limits.time_left;
        may_wait.then(|| Pause::new(WaitsFor::Guard, now, wait, &limits))
    }

    /// Ends the call, and reports that to the attempt around it.
    fn refuse(&mut self, mut refusal: Refusal, guards: &mut dyn Guard) -> Halt {
        let is_shut_down = self.history().is_some_and(|history| history.is_shut_down);
        let reason = if is_shut_down {
            Reason::Shutdown
        } else {
            refusal.reason()
        };
        let is_by_guard = !matches!(refusal, Refusal::ShutDown);
        guards.restart();
        self.is_injected &= !is_by_guard;
        let attempts = self.history().map_or(0, |history| history.attempts);
        self.end(self.reason_for_failure(reason), guards, attempts, None);
        scope::report(|caller| {
            caller.inner_calls.note_gave_up(self.scope.function);
            caller.inner_calls.were_refused |= is_by_guard;
        });

        let quoted = match &mut refusal {
            Refusal::Open(open) => Some(&mut open.last_failure),
            Refusal::Limited(exceeded) => Some(&mut exceeded.last_failure),
            Refusal::ShutDown => None,
        };
        if let Some((quoted, history)) = quoted.zip(self.history()) {
            *quoted = history
                .last_failure
                .clone()
                .or(history.last_own_error.clone());
        }
        Halt::Refused(refusal)
    }
}
