//! What generated code asks a call, to know which of the function's hooks is due.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::io;
use std::time::Duration;

use super::call_info::CallInfo;
use super::judgement::Judgement;
use super::outcome::Outcome;
use super::retry_info::RetryInfo;
use super::state::CallState;
use crate::engine::error::NotReady;
use crate::engine::policy::Reason;
use crate::engine::time::clock::Moment;
use crate::engine::time::signal::{Signal, is_set_now};

impl CallState {
    /// Keeps even the first attempt from starting.
    pub fn shut_down_if(&mut self, signal: impl Signal) {
        if is_set_now(signal) {
            self.make_history(0).is_shut_down = true;
        }
    }

    pub fn was_shut_down(&self) -> bool {
        self.reason == Some(Reason::Shutdown)
    }

    pub fn has_ended(&self) -> bool {
        !self.is_open()
    }

    /// Whether the attempt failed before any commit, so that `restore` acts.
    pub fn needs_undoing<E>(&self, judgement: &Judgement<E>) -> bool {
        judgement.failure.is_some() && !self.scope.ledger().may_have_taken_effect()
    }

    /// What `on_retry` is told.
    pub fn info(&self) -> RetryInfo {
        self.history()
            .map_or(RetryInfo::FIRST, |history| RetryInfo {
                attempt: history.attempts,
                max_attempts: history.max_attempts,
                wait: history
                    .pause
                    .as_ref()
                    .map_or(Duration::ZERO, |pause| pause.length.duration()),
            })
    }

    /// Whether `on_retry` is due though the call has ended.
    pub fn leaves_retry_to_caller(&self) -> bool {
        self.history()
            .is_some_and(|history| history.leaves_retry_to_caller)
    }

    /// The error of a poll whose last value `until` has rejected.
    pub fn not_ready(&self) -> NotReady {
        NotReady {
            attempts: self.attempts(),
            last_failure: self.last_failure(),
        }
    }

    /// The error of an endless stream whose source has ended cleanly, and is not opened again.
    pub fn refusal_to_reopen(&self) -> io::Error {
        let reason = self.reason.unwrap_or(Reason::Cancelled);
        io::Error::other(format!(
            "the source of an endless stream has ended, and was not reopened; the reason is \
             `{reason}`"
        ))
    }

    /// Whether `fallback` is due.
    #[inline]
    pub fn gave_up(&self) -> bool {
        self.reason.is_some_and(Reason::is_giving_up) && self.may_fall_back()
    }

    /// Takes what `fallback` gave.
    pub fn fell_back<R: Outcome>(&mut self, result: R) -> R {
        if let Some(history) = self.history_mut().filter(|_| result.split().is_ok()) {
            history.ends_with_unfinished_poll = false;
        }
        result
    }

    /// Whether `on_doubt` is due: at the end of the call or, in a worker, after any attempt.
    pub fn is_in_doubt(&self) -> bool {
        match self.reason {
            Some(Reason::InDoubt) => true,
            Some(reason) => reason.is_giving_up() && self.scope.ledger().has_key(),
            None => self
                .history()
                .is_some_and(|history| history.goes_on_in_doubt),
        }
    }

    /// The time to give to [`ending`](Self::ending).
    pub fn beginning(&self) -> Moment {
        self.now()
    }

    /// What `map_err` is told.
    pub fn ending(&self, beginning: Moment) -> CallInfo {
        let reason = self.reason.unwrap_or(Reason::Permanent);
        let was_refused = reason.is_refusal() || reason == Reason::Shutdown;
        let attempts = self
            .history()
            .map_or((!was_refused).into(), |history| history.attempts);
        CallInfo {
            attempts,
            elapsed: self.now().since(beginning),
            reason,
        }
    }
}
