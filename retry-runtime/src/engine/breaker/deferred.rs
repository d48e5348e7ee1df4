//! A breaker's permit that outlives its call.

use std::fmt;

use super::guard::BreakerGuard;
use super::handle::Breaker;
use super::permit::{Outcome, Permit};
use crate::engine::key::Key;

/// An attempt whose call has ended, and of which its breaker has yet to learn. Dropping it tells
/// the breaker nothing. [`Call::defer_outcome`](crate::call::Call::defer_outcome) makes one.
pub struct DeferredOutcome(Box<Parts>);

struct Parts {
    breaker: Breaker,
    key: Option<Key>,
    permit: Permit,
}

impl BreakerGuard<'_> {
    /// A probe is not deferred, since it would keep its slot for as long as a stream is quiet.
    pub(crate) fn defer(&mut self) -> Option<DeferredOutcome> {
        if self.is_probe() || !std::mem::take(&mut self.permit.is_held) {
            return None;
        }
        Some(DeferredOutcome(Box::new(Parts {
            breaker: self.breaker.clone(),
            key: self.key,
            permit: self.permit,
        })))
    }
}

impl DeferredOutcome {
    /// The service has answered, with a result or with a permanent error.
    pub fn answered(self) {
        self.end(Outcome::Answered);
    }

    /// The service has failed.
    pub fn failed(self) {
        self.end(Outcome::Failed);
    }

    fn end(self, outcome: Outcome) {
        let mut guard = BreakerGuard::new(&self.0.breaker, self.0.key);
        guard.permit = self.0.permit;
        guard.permit.is_held = true;
        guard.end(outcome);
    }
}

impl fmt::Debug for DeferredOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeferredOutcome").finish_non_exhaustive()
    }
}
