//! Works out what a failed attempt says about the service.

use crate::engine::error::CircuitOpen;
use crate::engine::error::chain::{Link, downcast, links};
use crate::engine::error::report::Report;
use crate::engine::failure::{Diagnosis, Failure};
use crate::engine::guard::Overview;
use crate::engine::reading::{Cause, Reading};
use crate::engine::scope::InnerCalls;
use crate::engine::time::simulation;

impl Failure {
    /// Reads the error, unless a filter has.
    #[inline]
    pub(crate) fn read(&mut self, error: Option<&Report<'_>>) {
        self.read_once(|| Reading::of_chain(error.and_then(|error| error.chain)));
    }

    /// Adds what the call knows of the attempt. After this, the guards can be told.
    pub(crate) fn complete(
        &mut self,
        error: Option<&Report<'_>>,
        overview: &Overview<'_>,
        inner_calls: &InnerCalls,
    ) {
        let chain = error.and_then(|error| error.chain);
        self.read(error);
        self.is_cut_off = overview.times.is_cut_off;
        self.has_progressed = overview
            .attempt
            .is_some_and(|state| state.progress().is_some());
        self.diagnosis = self
            .excuse(chain, overview, inner_calls)
            .unwrap_or_else(|| self.blame(overview.queue.is_some(), inner_calls));
    }

    /// Whether a guard has refused a call inside the attempt. The hook `open_error` may have left
    /// no trace of that in the chain.
    pub(super) fn is_refusal_by_guard(&self, inner_calls: &InnerCalls) -> bool {
        self.reading()
            .cause
            .map_or(inner_calls.were_refused, |cause| cause == Cause::Refusal)
    }

    /// The failures that are not the service's doing. The first rule that applies wins.
    fn excuse(
        &self,
        chain: Option<Link<'_>>,
        overview: &Overview<'_>,
        inner_calls: &InnerCalls,
    ) -> Option<Diagnosis> {
        if simulation::current().is_some_and(|simulation| simulation.spares_guards()) {
            return Some(Diagnosis::Ignored);
        }
        if overview.is_probe && self.is_refusal_by_guard(inner_calls) {
            let own_name = overview.breaker.map(|breaker| &**breaker.name());
            let is_own =
                |open: &CircuitOpen| own_name.is_some_and(|own| std::ptr::eq(own, open.name()));
            if links(chain).filter_map(downcast).any(is_own) {
                return Some(Diagnosis::CrowdedOut);
            }
        }
        // Even an error from the service may be its answer to the same deadline.
        if overview.times.is_past_outside_deadline() {
            return Some(Diagnosis::Unrelated);
        }
        if overview.times.had_too_little_time() && !self.is_from_service() {
            return Some(if self.is_timeout() {
                Diagnosis::CutShort
            } else {
                Diagnosis::Unrelated
            });
        }
        // The timeout found the attempt waiting in a queue, and not for the service.
        let was_only_queued = inner_calls.were_queued && !inner_calls.were_running;
        (self.is_cut_off && was_only_queued).then_some(Diagnosis::Unrelated)
    }

    fn is_from_service(&self) -> bool {
        let Reading { cause, status, .. } = *self.reading();
        let has_answer = self.is_conflict() || cause == Some(Cause::Connection) || status.is_some();
        has_answer && !self.is_cut_off
    }

    /// What the other failures say. The first rule that applies wins.
    fn blame(&self, has_queue: bool, inner_calls: &InnerCalls) -> Diagnosis {
        let reading = self.reading();
        let has_status_of_rate_limit = reading.is_too_many_requests();
        let failed = || {
            if self.is_overload() {
                Diagnosis::Overloaded
            } else {
                Diagnosis::Failed
            }
        };
        if self.is_cut_off {
            return Diagnosis::TimedOut;
        }
        if !self.is_retryable() {
            return match () {
                () if self.is_refusal_by_guard(inner_calls) => Diagnosis::Unrelated,
                () if self.is_timeout() => Diagnosis::TimedOut,
                // The server has failed, and only says that it has spent its own retries.
                () if reading.is_final && !has_status_of_rate_limit => failed(),
                () => Diagnosis::Answered,
            };
        }
        // Behind a queue, a hint that the function's own filter gives is a rate limit too.
        let hint_is_rate_limit = reading.may_be_rate_limit || has_queue && reading.hint.is_none();
        if has_status_of_rate_limit || hint_is_rate_limit && self.hint().is_some() {
            Diagnosis::RateLimited { has_queue }
        } else if self.is_conflict() {
            Diagnosis::Conflict
        } else if self.is_timeout() {
            Diagnosis::TimedOut
        } else if reading.is_permanent_status() && !self.is_overload() {
            // The function retries it for a reason of its own, such as a token that has expired.
            Diagnosis::Answered
        } else {
            failed()
        }
    }
}
