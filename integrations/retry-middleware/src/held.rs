//! What a response's body takes over from the call that has ended.

use std::io;

use http::HeaderMap;
use http_body::Frame;
use retry_runtime::call::{Call, DeferredOutcome, HeldPermit};
use retry_runtime::commit;

use crate::grpc_codes::{CANCELLED, DEADLINE_EXCEEDED, UNAVAILABLE};
use crate::headers::{self, GRPC_STATUS, TOOK_EFFECT};
use crate::repeats::Kind;
use crate::rules::Rules;

#[derive(Debug, Default)]
pub(crate) struct Held {
    /// That of a limiter with a written `concurrency`, until the body ends.
    permit: Option<HeldPermit>,
    /// The head of a gRPC response is no answer yet. Its first message or its trailers are.
    outcome: Option<DeferredOutcome>,
    /// Whether the head of a gRPC response has said that its handler has committed.
    follows_commit: bool,
}

impl Held {
    #[inline]
    pub(crate) fn take(
        call: &mut Call<'_>,
        rules: &Rules,
        kind: Kind,
        headers: &HeaderMap,
    ) -> Self {
        let awaits_status =
            rules.has_breaker && headers::is_grpc(headers) && !headers.contains_key(GRPC_STATUS);
        Self {
            permit: call.hold_permit(),
            outcome: awaits_status.then(|| call.defer_outcome()).flatten(),
            follows_commit: kind.is_grpc && headers.contains_key(TOOK_EFFECT),
        }
    }

    #[cfg(feature = "reqwest")]
    pub(crate) fn is_empty(&self) -> bool {
        self.permit.is_none() && self.outcome.is_none() && !self.follows_commit
    }

    /// Takes note of what the body has given.
    pub(crate) fn see<Data, Error>(
        &mut self,
        frame: Option<&Result<Frame<Data>, Error>>,
        is_last: bool,
    ) {
        let is_data = matches!(frame, Some(Ok(frame)) if frame.is_data());
        let trailers = frame.and_then(|frame| frame.as_ref().ok()?.trailers_ref());
        let code = trailers.map(headers::grpc_code);
        if !is_data && std::mem::take(&mut self.follows_commit) && code != Some(0) {
            // The layer's own call has ended, but a `#[retry]` or a stream that reads the body would
            // send the request again.
            leave_attempt_in_doubt();
        }
        if let Some(outcome) = self.outcome.take() {
            match code {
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

/// Keeps the attempt that is running this code from being repeated.
#[cold]
pub(crate) fn leave_attempt_in_doubt() {
    let _ = commit!(Err::<(), _>(io::Error::from(io::ErrorKind::UnexpectedEof)));
}
