use std::sync::Arc;
use std::time::Duration;

use super::{Holds, Inherited, Reports, RetryContext};
use crate::engine::policy::LONGEST;
use crate::engine::time::clock::{self, Deadline};

/// A request from another process, as the calls in its handler meet it. `retry-middleware`'s
/// `InboundLayer` is built on it.
///
/// ```
/// use retry_runtime::{call::Inbound, retrying};
///
/// let (request, mut attempts) = (Inbound::new(None, true), 0);
/// request.context().run(|| retrying!(|| {
///     attempts += 1;
///     None::<()>
/// }));
/// assert!(attempts == 1 && request.has_given_up() && !request.may_have_taken_effect());
/// ```
pub struct Inbound {
    context: RetryContext,
    reports: Arc<Reports>,
}

impl Inbound {
    /// The caller's `time_left` becomes a deadline that counts against no guard. If the request is
    /// a retry, each function is [held](crate::guide::retrying_safely#retries-add-up) to one attempt until
    /// it succeeds.
    #[must_use]
    pub fn new(time_left: Option<Duration>, is_retry: bool) -> Self {
        let (mut inherited, reports) = (Inherited::NOTHING, Arc::new(Reports::default()));
        inherited.deadline =
            time_left.map(|time_left| Deadline::new(clock::now(), time_left.min(LONGEST)));
        inherited.outside_deadline = inherited.deadline.map(|deadline| deadline.end);
        if is_retry {
            inherited.add_holds(Arc::new(Holds::for_all()));
        }
        Self {
            context: RetryContext::of_request(inherited, reports.clone()),
            reports,
        }
    }

    /// The context to run the handler in.
    pub fn context(&self) -> &RetryContext {
        &self.context
    }

    /// Whether something in that has committed or is in doubt, so that the request must not be
    /// repeated.
    #[must_use]
    pub fn may_have_taken_effect(&self) -> bool {
        self.reports.ledger().objection().is_some()
    }

    /// Whether a call in that has given up.
    #[must_use]
    pub fn has_given_up(&self) -> bool {
        !self.reports.inner_calls().gave_up().is_empty()
    }
}

impl std::fmt::Debug for Inbound {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Inbound")
            .field("context", &self.context)
            .finish_non_exhaustive()
    }
}
