//! A call with no clock, timer or allocator. Generated code is the same as with `std`, so these have the same methods.

use core::marker::PhantomData;
use core::time::Duration;

use super::{Parts, RetryInfo, Rules};
use crate::classify::Failure;
use crate::classify::filter::UNFILTERED;
use crate::classify::report::Reporter;
use crate::engine::policy::Schedule;
use crate::engine::{Limits, Policy, Reason, decide};

pub struct Site {
    policy: Option<Policy>,
    clamps_long_hint: Option<bool>,
}

impl Site {
    pub const fn new(_: &'static str, policy: Option<Policy>) -> Self {
        Self { policy, clamps_long_hint: None }
    }

    pub const fn in_function(module: &'static str, _: fn() -> &'static str, policy: Option<Policy>) -> Self {
        Self::new(module, policy)
    }

    pub const fn long_hint(self, clamps: bool) -> Self {
        Self { clamps_long_hint: Some(clamps), ..self }
    }

    pub const fn with_fallback(self) -> Self {
        self
    }
}

#[derive(Default)]
pub struct Options {
    policy: Option<Policy>,
}

impl Options {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn policy(&mut self, policy: Policy) {
        self.policy = Some(policy);
    }

    pub fn start_clocks(&mut self, _: &Site) {}
}

pub struct RunningAttempt<'call>(&'call Options);

impl<'call> RunningAttempt<'call> {
    pub fn new(options: &'call Options) -> Self {
        Self(options)
    }

    pub fn framed<R>(&mut self, work: impl FnOnce() -> R) -> R {
        work()
    }

    pub fn framed_async<F: Future>(&mut self, body: F) -> F {
        body
    }
}

pub struct Call {
    schedule: Option<Schedule>,
    info: RetryInfo,
    /// All that is known of time, so a policy's deadline bounds this.
    waited: Duration,
    /// A future is not `UnwindSafe` with `std`, so nobody may come to rely on that here.
    auto_traits: PhantomData<&'static (dyn Send + Sync)>,
}

impl Call {
    #[expect(clippy::new_without_default)]
    pub fn new() -> Self {
        Self { schedule: None, info: RetryInfo::FIRST, waited: Duration::ZERO, auto_traits: PhantomData }
    }

    pub fn begin(&mut self, _: &Site) {}

    pub fn run<F: Future>(&mut self, attempt: F) -> F {
        attempt
    }

    pub fn succeeded(&mut self, _: &mut RunningAttempt<'_>) {}

    pub fn succeeded_plainly(&mut self) {}

    pub fn failed<E>(
        &mut self,
        site: &Site,
        attempt: Option<&mut RunningAttempt<'_>>,
        _: Reporter<'_, E>,
        mut rules: impl Rules,
    ) -> Option<bool> {
        self.set_wait(site, attempt, rules.parts()).err().map(Reason::is_giving_up)
    }

    pub fn failed_plainly<E>(&mut self, site: &'static Site, error: Reporter<'_, E>) -> Option<bool> {
        self.failed(site, None, error, UNFILTERED)
    }

    pub fn unsatisfied(
        &mut self,
        site: &Site,
        attempt: Option<&mut RunningAttempt<'_>>,
        mut rules: impl Rules,
    ) -> bool {
        self.set_wait(site, attempt, rules.parts()).is_err()
    }

    pub fn info(&self) -> RetryInfo {
        self.info
    }

    pub fn wait_blocking_by(&mut self, sleep: impl FnOnce(Duration)) {
        sleep(self.take_wait());
    }

    pub fn wait_by<F: IntoFuture>(&mut self, sleep: impl FnOnce(Duration) -> F) -> F::IntoFuture {
        sleep(self.take_wait()).into_future()
    }

    fn set_wait(
        &mut self,
        site: &Site,
        attempt: Option<&mut RunningAttempt<'_>>,
        parts: Parts<'_>,
    ) -> Result<(), Reason> {
        let policy = attempt.and_then(|attempt| attempt.0.policy).or(site.policy).unwrap_or_default();
        let time_left = policy.time_limit().map_or(Duration::MAX, |limit| limit.saturating_sub(self.waited));
        let limits = Limits { time_left, clamps_long_hint: site.clamps_long_hint, ..Limits::default() };
        let (verdict, seed) = (parts.filter.verdict(&Failure::default()), || parts.seed.unwrap_or_default());
        self.info.wait = decide(&mut self.schedule, &policy, verdict, limits, parts.own_backoff, seed)?;
        self.info.max_attempts = policy.max_attempts();
        Ok(())
    }

    fn take_wait(&mut self) -> Duration {
        (self.info.attempt, self.waited) =
            (self.info.attempt.saturating_add(1), self.waited.saturating_add(self.info.wait));
        self.info.wait
    }
}
