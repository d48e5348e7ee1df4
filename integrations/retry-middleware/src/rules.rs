//! The settings of a layer, and the options that they give one request.

use std::sync::Arc;
use std::time::Duration;

use retry_runtime::call::{Call, Names, Options};
use retry_runtime::{Policy, Verdict};

use crate::headers::Propagated;
use crate::repeats::{Kind, Repeats};

/// The limit that a request brings along, which takes the place of the layer's timeout.
#[derive(Clone, Copy)]
pub(crate) enum OwnTime {
    None,
    #[cfg(feature = "reqwest")]
    ForEachAttempt(Duration),
    ForAll(Duration),
}

type When = dyn Fn(&http::Response<()>) -> Verdict + Send + Sync;

#[derive(Clone)]
pub(crate) struct Rules {
    pub(crate) name: &'static str,
    pub(crate) names: Names,
    pub(crate) policy: Policy,
    pub(crate) timeout: Option<Duration>,
    pub(crate) hedge: Option<Duration>,
    pub(crate) has_breaker: bool,
    pub(crate) has_limiter: bool,
    pub(crate) limits_all_hosts: bool,
    pub(crate) propagates: bool,
    pub(crate) when: Option<Arc<When>>,
}

/// The client's own timer goes off first, so that its error says what happened.
const AFTER_OWN_TIMEOUT: Duration = Duration::from_millis(50);

impl Rules {
    pub(crate) fn new(name: &'static str) -> Self {
        Self {
            name,
            names: Names::new(name),
            policy: Policy::new(),
            timeout: None,
            hedge: None,
            has_breaker: false,
            has_limiter: false,
            limits_all_hosts: false,
            propagates: false,
            when: None,
        }
    }

    /// The delay after which a request of this kind is hedged.
    #[inline]
    pub(crate) fn hedge(&self, kind: Kind) -> Option<Duration> {
        self.hedge.filter(|_| kind.repeats == Repeats::Always)
    }

    #[inline]
    pub(crate) fn set_options(
        &self,
        options: &mut Options,
        kind: Kind,
        own_time: OwnTime,
        host: impl FnOnce() -> String,
    ) {
        options.function_of(self);
        let just_after = |own: Duration| own.saturating_add(AFTER_OWN_TIMEOUT);
        let (policy, timeout) = match own_time {
            OwnTime::None => (self.policy, self.timeout),
            #[cfg(feature = "reqwest")]
            OwnTime::ForEachAttempt(timeout) => (self.policy, Some(just_after(timeout))),
            OwnTime::ForAll(deadline) => (
                self.policy.deadline(deadline),
                self.timeout.or(Some(just_after(deadline))),
            ),
        };
        options.policy(policy);
        options.timeout(timeout);
        options.hedge(self.hedge(kind));
        if self.has_breaker || self.has_limiter {
            let host = host();
            options.key(&host);
            if !self.limits_all_hosts {
                options.limiter_key(&host);
            }
        }
    }

    #[inline]
    pub(crate) fn propagated(&self, call: &Call<'_>, kind: Kind, own_time: OwnTime) -> Propagated {
        let time_left = || {
            [call.attempt().time_left(), call.time_to_deadline()]
                .into_iter()
                .flatten()
                .min()
        };
        let time_left = match own_time {
            OwnTime::None if !self.propagates => None,
            // A gRPC server ends the whole call at this time, and the timeout is only for the head.
            OwnTime::None | OwnTime::ForAll(_) if kind.is_grpc => call.time_to_deadline(),
            // The request's own header, less what has passed.
            OwnTime::ForAll(_) => time_left(),
            #[cfg(feature = "reqwest")]
            OwnTime::ForEachAttempt(_) if !self.propagates => None,
            #[cfg(feature = "reqwest")]
            OwnTime::ForEachAttempt(timeout) => time_left().min(Some(timeout)),
            OwnTime::None => time_left(),
        };
        let previous_attempts = if self.propagates {
            (call.attempt().number() - 1).max(call.is_held().into())
        } else {
            0
        };
        Propagated {
            time_left,
            previous_attempts,
        }
    }
}
