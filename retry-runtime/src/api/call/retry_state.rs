use std::fmt::{self, Display};
use std::time::Duration;

use super::names::site_of;
use crate::engine::call::state::CallState;
use crate::engine::computed::Computed;
use crate::engine::error::report::{Report, Text};
use crate::engine::failure::UNFILTERED;
use crate::engine::guard::TimeLimits;
use crate::engine::policy::{Policy, Verdict};

/// The count and the backoff of a call, for event loops, streams and counts that layers share. It
/// never sleeps.
///
/// It obeys the policy, overrides and the sandbox, and gives the usual logs and events. A call
/// starts at its first failure, which is also where a deadline starts.
///
/// ```
/// use retry_runtime::{Jitter, Policy, RetryState};
///
/// let mut state = RetryState::new("app::watch", Policy::new().max(2).jitter(Jitter::None));
/// let waits = [(); 3].map(|()| state.failed("connection lost", true).map(|wait| wait.as_millis()));
/// assert_eq!(waits, [Some(100), Some(200), None]);
/// ```
pub struct RetryState {
    computed: Computed,
    /// Those of the present call. They are `None` before its first failure.
    time_limits: Option<TimeLimits>,
    state: CallState,
    attempts: u32,
}

impl RetryState {
    /// The name is that in logs, metrics and overrides.
    ///
    /// ```
    /// # use retry_runtime::{Policy, RetryState};
    /// assert_eq!(RetryState::new("app::watch", Policy::new()).attempts(), 0);
    /// ```
    #[must_use]
    pub fn new(name: &'static str, policy: Policy) -> Self {
        Self {
            computed: Computed {
                policy: Some(policy),
                ..Computed::default()
            },
            time_limits: None,
            state: CallState::new(site_of(name)),
            attempts: 0,
        }
    }

    /// Takes a failed attempt, with a [`Verdict`] or a `bool` for whether it is worth a retry. It
    /// gives the time to wait before the next attempt, or `None`, which ends this call.
    ///
    /// ```
    /// # use {retry_runtime::{Policy, RetryState, Verdict}, std::time::Duration};
    /// let mut state = RetryState::new("app::watch", Policy::new());
    /// assert!(state.failed("busy", Verdict::RetryAfter(Duration::from_secs(5))) >= Some(Duration::from_secs(5)));
    /// assert_eq!(state.failed("forbidden", false), None);
    /// ```
    #[must_use = "the wait is for the caller to keep"]
    pub fn failed<E: Display + ?Sized>(
        &mut self,
        error: &E,
        verdict: impl Into<Verdict>,
    ) -> Option<Duration> {
        if !self.state.is_open() {
            self.state = CallState::new(self.state.site);
            self.time_limits = self
                .computed
                .policy
                .map(|policy| TimeLimits::new(&policy, None));
        }
        self.attempts = self.state.attempts();
        let report = Report {
            chain: None,
            is_head_of_chain: false,
            text: Text::Display(&error),
            type_name: std::any::type_name::<E>(),
        };
        let mut failure = UNFILTERED;
        failure.when(&(), |()| verdict.into());
        let mut guards = (&self.computed, self.time_limits.take());
        let flow = self
            .state
            .failed(&mut guards, &mut failure, Some(&report), None);
        self.time_limits = guards.1;
        flow.continue_value()?;
        let wait = self.state.info().wait;
        self.state.skip_wait();
        self.state.begin_attempt(None, true);
        // Until the next report, a drop cancels the call.
        self.state.is_suspended = true;
        Some(wait)
    }

    /// Ends this call. The next failure starts a new one.
    ///
    /// ```
    /// # use retry_runtime::{Jitter, Policy, RetryState};
    /// let mut state = RetryState::new("app::watch", Policy::new().jitter(Jitter::None));
    /// let first_wait = state.failed("lost", true);
    /// state.succeeded();
    /// assert_eq!(state.failed("lost", true), first_wait);
    /// ```
    pub fn succeeded(&mut self) {
        if !self.state.is_open() {
            self.state = CallState::new(self.state.site);
        }
        self.state.open(None);
        self.state.succeeded(&());
        self.attempts = 0;
    }

    /// How many attempts of the latest call have failed. It is 0 after
    /// [`succeeded`](Self::succeeded).
    ///
    /// ```
    /// # use retry_runtime::{Policy, RetryState};
    /// let mut state = RetryState::new("app::watch", Policy::new());
    /// while state.failed("lost", true).is_some() {}
    /// assert_eq!(state.attempts(), 4);
    /// ```
    #[must_use]
    pub fn attempts(&self) -> u32 {
        self.attempts
    }
}

impl fmt::Debug for RetryState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.state.site.name();
        f.debug_struct("RetryState")
            .field("name", &name)
            .field("attempts", &self.attempts)
            .finish_non_exhaustive()
    }
}
