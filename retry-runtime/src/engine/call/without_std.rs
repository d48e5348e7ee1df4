//! A call with no clock, timer or allocator. The macros write the same loop as with `std`, so these
//! have the same methods.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use core::ops::ControlFlow;
use core::time::Duration;

use super::call_info::CallInfo;
use super::judgement::Judgement;
use super::outcome::Outcome;
use super::retry_info::RetryInfo;
use crate::engine::computed::Computed;
use crate::engine::error::NotReady;
use crate::engine::failure::Failure;
use crate::engine::policy::{Limits, OwnBackoff, Policy, Reason, Schedule, decide, rule_out};
use crate::engine::span::Span;

pub struct Site {
    policy: Option<Policy>,
    clamps_long_hint: Option<bool>,
    is_poll: bool,
}

impl Site {
    pub const fn new(_: &'static str, policy: Option<Policy>) -> Self {
        Self {
            policy,
            clamps_long_hint: None,
            is_poll: false,
        }
    }

    pub const fn in_function(
        module: &'static str,
        _: fn() -> &'static str,
        policy: Option<Policy>,
    ) -> Self {
        Self::new(module, policy)
    }

    pub const fn long_hint(self, clamps: bool) -> Self {
        Self {
            clamps_long_hint: Some(clamps),
            ..self
        }
    }

    pub const fn poll(self) -> Self {
        Self {
            is_poll: true,
            ..self
        }
    }

    pub const fn with_fallback(self) -> Self {
        self
    }
}

/// The only guard that needs no `std` is [`Computed`].
pub trait Guards {
    fn computed(&self) -> Option<&Computed> {
        None
    }
}

impl Guards for () {}

impl Guards for (&Computed, ()) {
    fn computed(&self) -> Option<&Computed> {
        Some(self.0)
    }
}

pub enum Ready {
    Go,
    Wait,
    /// No guard needs so little as `core`.
    Refused(()),
}

pub struct Call {
    policy: Policy,
    clamps_long_hint: Option<bool>,
    is_poll: bool,
    seed: u64,
    schedule: Option<Schedule>,
    info: RetryInfo,
    /// All that is known of time, so a policy's deadline bounds this.
    waited: Duration,
    is_wait_due: bool,
    reason: Option<Reason>,
}

pub struct Wait(Duration);

impl Call {
    pub fn new(site: &Site, guards: impl Guards) -> Self {
        let computed = guards.computed();
        Self {
            policy: computed
                .and_then(|it| it.policy)
                .or(site.policy)
                .unwrap_or_default(),
            clamps_long_hint: site.clamps_long_hint,
            is_poll: site.is_poll,
            seed: computed.and_then(|it| it.seed).unwrap_or_default(),
            schedule: None,
            info: RetryInfo::FIRST,
            waited: Duration::ZERO,
            is_wait_due: false,
            reason: None,
        }
    }

    pub fn ready(&mut self) -> Ready {
        if self.is_wait_due {
            Ready::Wait
        } else {
            Ready::Go
        }
    }

    pub fn wait(&mut self) -> Wait {
        self.is_wait_due = false;
        self.info.attempt = self.info.attempt.saturating_add(1);
        self.waited = self.waited.saturating_add(self.info.wait);
        Wait(self.info.wait)
    }

    pub async fn run<F: Future>(&mut self, body: F) -> Result<F::Output, Reason> {
        Ok(body.await)
    }

    pub fn run_blocking<R>(&mut self, body: impl FnOnce() -> R) -> Result<R, Reason> {
        Ok(body())
    }

    pub fn settle<R: Outcome>(
        &mut self,
        _: &R,
        judgement: &mut Judgement<R::Error>,
    ) -> ControlFlow<()> {
        self.settle_by(judgement.failure, None)
    }

    pub fn settle_with_backoff<R: Outcome>(
        &mut self,
        _: &R,
        judgement: &mut Judgement<R::Error>,
        mut backoff: impl FnMut(u32) -> Duration,
    ) -> ControlFlow<()> {
        self.settle_by(judgement.failure, Some(&mut backoff))
    }

    fn settle_by(
        &mut self,
        failure: Option<Failure>,
        own_backoff: OwnBackoff<'_>,
    ) -> ControlFlow<()> {
        let Some(failure) = failure else {
            return ControlFlow::Break(());
        };
        let time_left = self
            .policy
            .time_limit()
            .map_or(Duration::MAX, |limit| limit.saturating_sub(self.waited));
        let limits = Limits {
            time_left: Span::new(time_left),
            looks_at_deadline: self.is_poll,
            clamps_long_hint: self.clamps_long_hint,
            ..Limits::default()
        };
        let decision = rule_out(failure.is_retryable(), None).and_then(|()| {
            let (hint, seed) = (failure.longest_hint(), || self.seed);
            decide(
                &mut self.schedule,
                &self.policy,
                hint,
                &limits,
                own_backoff,
                &seed,
            )
        });
        match decision {
            Ok(wait) => {
                self.info = RetryInfo {
                    max_attempts: self.policy.max_attempts(),
                    wait: wait.duration(),
                    ..self.info
                };
                self.is_wait_due = true;
                ControlFlow::Continue(())
            }
            Err(reason) => {
                self.reason = Some(reason);
                ControlFlow::Break(())
            }
        }
    }

    /// With `std`, the methods from here on are those of a field.
    pub fn state(&mut self) -> &mut Self {
        self
    }

    pub fn site(&self) -> Option<&'static Site> {
        None
    }

    pub fn info(&self) -> RetryInfo {
        self.info
    }

    pub fn leaves_retry_to_caller(&self) -> bool {
        false
    }

    pub fn not_ready(&self) -> NotReady {
        NotReady {
            attempts: self.info.attempt,
        }
    }

    pub fn fell_back<R>(&mut self, result: R) -> R {
        result
    }

    pub fn beginning(&self) {}

    pub fn ending(&self, (): ()) -> CallInfo {
        CallInfo {
            attempts: self.info.attempt,
            elapsed: self.waited,
            reason: self.reason.unwrap_or(Reason::Permanent),
        }
    }

    pub fn gave_up(&self) -> bool {
        self.reason.is_some_and(Reason::is_giving_up)
    }
}

impl Wait {
    pub fn block_by(self, sleep: impl FnOnce(Duration)) {
        sleep(self.0);
    }

    pub fn by<F: IntoFuture>(self, sleep: impl FnOnce(Duration) -> F) -> F::IntoFuture {
        sleep(self.0).into_future()
    }
}
