//! When a hedge is due, and whether it may start.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use super::Refusal;
use super::guarded::{Guarded, Obstacle, Turn};
use super::run::{AnyRunning, Running};
use super::settle::Exempt;
use super::site::Site;
use super::state::State;
use crate::scope::Holds;
use crate::guard::hedging::Hedging;
use crate::policy::Reason;

pub(super) enum HedgeAfter {
    Delay(Duration),
    Quantile(f64),
}

/// One call's part in the hedging of its name.
pub(super) struct Hedger {
    after: HedgeAfter,
    /// Known once the call has started.
    shared: Option<Cow<'static, Arc<Hedging>>>,
}

impl Hedger {
    pub(super) fn new(after: HedgeAfter) -> Self {
        Self { after, shared: None }
    }

    pub(super) fn start(&mut self, site: &'static Site) {
        let share = self.share();
        self.shared.insert(site.hedging()).earn(share);
    }

    /// The most that hedges add to the load.
    fn share(&self) -> f64 {
        match self.after {
            HedgeAfter::Delay(_) => 0.1,
            HedgeAfter::Quantile(quantile) => 2.0 * (1.0 - quantile),
        }
    }

    pub(super) fn delay(&self) -> Option<Duration> {
        match self.after {
            HedgeAfter::Delay(delay) => Some(delay),
            HedgeAfter::Quantile(quantile) => self.shared.as_ref()?.quantile(quantile),
        }
    }

    pub(super) fn add_sample(&self, time: Duration) {
        self.shared.iter().for_each(|shared| shared.add_sample(time, self.share()));
    }

    pub(super) fn charge(&self, time: Duration, has_won: bool) {
        self.shared.iter().for_each(|shared| shared.charge(time, has_won));
    }
}

impl State {
    /// A hedge is an early retry, so it needs all that a retry does. `Err` is the log's reason.
    pub(super) fn admit_hedge<'options>(
        &mut self,
        first: &AnyRunning<'options>,
        is_shut_down: bool,
    ) -> Result<Running<[Guarded<'options>; 1]>, &'static str> {
        let skip_if = |condition: bool, reason| if condition { Err(reason) } else { Ok(()) };
        let options = first.options().ok_or("cap")?;
        let cap = options.hedger.as_ref().and_then(|hedger| hedger.shared.as_ref()).ok_or("cap")?;
        let policy = self.policy(Some(options));
        let mut limits = self.limits(first, &self.scope.inner_calls(), Exempt::No, self.now());
        limits.was_last |= policy.is_slowed;
        let has_effect = self.scope.ledger().objection().is_some() || options.notes.progress().is_some();
        skip_if(has_effect || self.is_part_of_commit(), "committing")?;
        skip_if(is_shut_down, Reason::Shutdown.as_str())?;
        let schedule = self.past().and_then(|history| history.schedule.as_ref());
        limits.reason_to_stop(&policy, schedule).map_err(Reason::as_str)?;
        skip_if(limits.time_left.is_zero(), Reason::Deadline.as_str())?;
        skip_if(!cap.spend(), "cap")?;

        let mut guarded = Guarded::new(options);
        if let Err(obstacle) = guarded.admit(self.site, Turn::Hedge) {
            cap.earn(1.0);
            let reason = match obstacle {
                Obstacle::NotFree(reason) => reason,
                Obstacle::Refused(Refusal::Open(_)) => Reason::BreakerOpen,
                Obstacle::Refused(refusal) => refusal.reason(),
            };
            return Err(reason.as_str());
        }
        let history = self.history(1);
        history.attempts = history.attempts.saturating_add(1);
        history.hedges = history.hedges.saturating_add(1);
        history.max_attempts = policy.max_attempts();
        // The calls inside the first attempt are making their retries, and these would double them.
        let mut hedge = Running::new([guarded]);
        AnyRunning::add_holds(&mut hedge, Arc::new(Holds::for_all()));
        Ok(hedge)
    }
}
