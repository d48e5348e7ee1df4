//! When a hedge is due, whether it may start, and whose result stands.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use super::outcome::{Evidence, Lesson};
use super::state::State;
use super::{Options, RunningAttempt, Site, judge};
use crate::classify::filter::Filter;
use crate::classify::report::Report;
use crate::engine::Reason;
use crate::engine::policy::LONGEST;
use crate::guards::hedging::Hedging;
use crate::platform::clock;
use crate::platform::nesting;

/// The option `hedge`. Not `Copy`, so that an async block takes it along.
pub enum HedgeAfter {
    Delay(Option<Duration>),
    Quantile(f64),
}

/// One call's part in the hedging of its name.
pub struct Hedger {
    pub(super) site: &'static Site,
    after: HedgeAfter,
    shared: Cow<'static, Arc<Hedging>>,
}

/// What the function's own hooks and filters made of an attempt's result.
#[derive(Clone, Copy)]
pub enum Judged {
    Accepted,
    /// By `until`.
    NotYet,
    /// An error, or a value that `retry_ok` rejects.
    Failed(Filter),
}

impl Judged {
    pub fn filter(self) -> Option<Filter> {
        if let Self::Failed(filter) = self { Some(filter) } else { None }
    }

    pub fn is_accepted(self) -> bool {
        matches!(self, Self::Accepted)
    }

    /// Tells the guards at once, since the other attempt may go on. Says whether it is retryable, and with which hint.
    pub(super) fn teach(
        self,
        site: &'static Site,
        attempt: &mut RunningAttempt<'_>,
        error: Option<Report<'_>>,
    ) -> Option<Option<Duration>> {
        let Self::Failed(filter) = self else {
            attempt.end(Lesson::SUCCESS);
            return (!self.is_accepted()).then_some(None);
        };
        let evidence = Evidence::new(filter, error.and_then(|error| error.chain), attempt.timed_out().is_some());
        attempt.end(evidence.lesson(attempt, &judge::policy(site, Some(attempt.options))));
        evidence.verdict.retries().then(|| evidence.verdict.hint())
    }
}

impl Hedger {
    pub fn new(site: &'static Site, after: HedgeAfter) -> Self {
        let shared = site.hedging();
        match after {
            HedgeAfter::Delay(None) => {}
            HedgeAfter::Delay(Some(_)) => shared.earn(0.1),
            HedgeAfter::Quantile(quantile) => shared.earn(2.0 * (1.0 - quantile)),
        }
        Self { site, after, shared }
    }

    pub(super) fn delay(&self) -> Option<Duration> {
        match self.after {
            HedgeAfter::Delay(delay) => delay.map(|delay| delay.min(LONGEST)),
            HedgeAfter::Quantile(quantile) => self.shared.quantile(quantile),
        }
    }

    pub(super) fn add_sample(&self, time: Duration) {
        if let HedgeAfter::Quantile(_) = self.after {
            self.shared.add_sample(time);
        }
    }

    /// A hedge is an early retry, so it needs all that a retry does; and it waits for nothing. `Err` is the log's reason.
    pub(super) fn admit<'call>(
        &self,
        state: &mut State,
        options: &'call Options,
        is_committing: bool,
        is_shut_down: bool,
    ) -> Result<RunningAttempt<'call>, &'static str> {
        let skip_if = |condition: bool, reason| if condition { Err(reason) } else { Ok(()) };
        let (policy, enclosing) = (judge::policy(self.site, Some(options)), nesting::enclosing());
        let mut attempt = RunningAttempt::new(options);
        attempt.read_override(self.site);
        skip_if(is_committing || enclosing.is_committing, "committing")?;
        skip_if(is_shut_down, "shutdown")?;
        skip_if(state.flags().was_last, "exhausted")?;
        skip_if(policy.is_slowed || !policy.is_forever() && state.retries_used() >= policy.max, "exhausted")?;
        skip_if(enclosing.run_once, "nested")?;
        skip_if(attempt.deadline().is_some_and(|deadline| clock::now() >= deadline.end), "deadline")?;
        skip_if(!self.shared.spend(), "cap")?;
        attempt.admit_if_free(self.site).map_err(Reason::as_str).inspect_err(|_| self.shared.earn(1.0))?;
        let start = state.start(self.site);
        state.update_retries(start, |retries| {
            (retries.attempt, retries.hedges) = (retries.attempt.saturating_add(1), retries.hedges.saturating_add(1));
            retries.max_attempts = policy.max_attempts();
        });
        Ok(attempt)
    }
}
