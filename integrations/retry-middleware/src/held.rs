//! What a response's body takes over from the call that has ended.

use http::HeaderMap;
use http_body::Frame;
use retry_runtime::call::{Call, DeferredOutcome, HeldPermit};

use crate::grpc_codes::{CANCELLED, DEADLINE_EXCEEDED, UNAVAILABLE};
use crate::headers::{self, GRPC_STATUS};

#[derive(Debug, Default)]
pub(crate) struct Held {
    /// That of a limiter with a written `concurrency`, until the body ends.
    permit: Option<HeldPermit>,
    /// The head of a gRPC response is no answer yet. Its first message or its trailers are.
    outcome: Option<DeferredOutcome>,
}

impl Held {
    #[inline]
    pub(crate) fn take(call: &mut Call<'_>, has_breaker: bool, headers: &HeaderMap) -> Self {
        let awaits_status =
            has_breaker && headers::is_grpc(headers) && !headers.contains_key(GRPC_STATUS);
        Self {
            permit: call.hold_permit(),
            outcome: awaits_status.then(|| call.defer_outcome()).flatten(),
        }
    }

    #[cfg(feature = "reqwest")]
    pub(crate) fn is_empty(&self) -> bool {
        self.permit.is_none() && self.outcome.is_none()
    }

    /// Takes note of what the body has given.
    pub(crate) fn see<Data, Error>(
        &mut self,
        frame: Option<&Result<Frame<Data>, Error>>,
        is_last: bool,
    ) {
        let is_data = matches!(frame, Some(Ok(frame)) if frame.is_data());
        if let Some(outcome) = self.outcome.take() {
            let trailers = frame.and_then(|frame| frame.as_ref().ok()?.trailers_ref());
            match trailers.map(headers::grpc_code) {
                Some(UNAVAILABLE) => outcome.failed(),
                // The caller may have given a quiet stream only a moment.
                Some(CANCELLED | DEADLINE_EXCEEDED) => {}
                Some(_) => outcome.answered(),
                None if is_data => outcome.answered(),
                None => outcome.failed(),
            }
        }
        if is_last || !is_data {
            self.permit = None;
        }
    }
}
