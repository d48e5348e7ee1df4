//! When a request may be sent again, and when an answer may only be the echo of an earlier try.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use http::header::{IF_MATCH, IF_NONE_MATCH, IF_UNMODIFIED_SINCE};
use http::{HeaderMap, HeaderName, Method, StatusCode};
use retry_runtime::codes;

use crate::Repeat;
use crate::grpc_codes::{RESOURCE_EXHAUSTED, UNAVAILABLE, is_grpc_refusal};
use crate::headers::{self, TOOK_EFFECT, grpc_code};

/// After which failures a request is sent again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Repeats {
    Always,
    /// A write that is not idempotent, or a conditional one, which would fail against its own first
    /// try.
    IfWithoutEffect,
    Never,
}

/// What a try may have done.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    /// No server got it, or the server turned it away.
    None,
    Unknown,
}

impl Effect {
    /// The runtime's tables say which statuses are refusals. A gRPC server can also ask for the
    /// request again, by its pushback.
    #[inline]
    pub(crate) fn of_head(
        (status, headers): (StatusCode, &mut HeaderMap),
        has_grpc_status: bool,
    ) -> Self {
        let is_refusal = if status == StatusCode::OK && has_grpc_status {
            let code = grpc_code(headers);
            let has_pushback = headers::pushback_millis(headers).is_some();
            is_grpc_refusal(code)
                || matches!(code, UNAVAILABLE | RESOURCE_EXHAUSTED) && has_pushback
        } else {
            codes::is_refusal_http(status.as_u16())
        };
        if is_refusal && !headers.contains_key(TOOK_EFFECT) {
            Self::None
        } else {
            Self::Unknown
        }
    }
}

/// What the head of a request tells.
#[derive(Clone, Copy)]
pub(crate) struct Kind {
    pub(crate) repeats: Repeats,
    has_key: bool,
    pub(crate) is_write: bool,
    is_delete: bool,
    pub(crate) is_grpc: bool,
}

/// The standard ones, and those of Google Cloud Storage.
static CONDITIONS: [HeaderName; 5] = [
    IF_MATCH,
    IF_NONE_MATCH,
    IF_UNMODIFIED_SINCE,
    HeaderName::from_static("x-goog-if-generation-match"),
    HeaderName::from_static("x-goog-if-metageneration-match"),
];

impl Kind {
    #[inline]
    pub(crate) fn of(method: &Method, headers: &HeaderMap, asked: Option<&Repeat>) -> Self {
        let is_write = !method.is_safe();
        let has_key = is_write
            && headers
                .get("idempotency-key")
                .is_some_and(|key| !key.is_empty());
        let repeats = match asked {
            Some(Repeat(false)) => Repeats::Never,
            Some(Repeat(true)) => Repeats::Always,
            None if has_key || !is_write => Repeats::Always,
            None if !method.is_idempotent() => Repeats::IfWithoutEffect,
            None if CONDITIONS.iter().any(|name| headers.contains_key(name)) => {
                Repeats::IfWithoutEffect
            }
            None => Repeats::Always,
        };
        Self {
            repeats,
            has_key,
            is_write,
            is_delete: method == Method::DELETE,
            is_grpc: is_write && headers::is_grpc(headers),
        }
    }

    pub(crate) fn may_repeat(self) -> bool {
        self.repeats != Repeats::Never
    }

    pub(crate) fn may_repeat_after(self, effect: Effect) -> bool {
        match self.repeats {
            Repeats::Always => true,
            Repeats::IfWithoutEffect => effect == Effect::None,
            Repeats::Never => false,
        }
    }

    /// What this layer would not repeat, the calls around it must not either.
    pub(crate) fn is_commit(self) -> bool {
        self.repeats != Repeats::Always
    }

    /// Whether a server gives this status to a write that it has already got, or before it looks at
    /// the request.
    pub(crate) fn may_be_echo(self, status: StatusCode) -> bool {
        self.is_write && matches!(status.as_u16(), 401 | 429) || self.is_lasting_echo(status)
    }

    /// Whether every further try would get the same echo, and a caller's retry would take it for
    /// the answer.
    pub(crate) fn is_lasting_echo(self, status: StatusCode) -> bool {
        self.is_write && matches!(status.as_u16(), 409 | 412)
            || self.is_delete && matches!(status.as_u16(), 404 | 410)
    }

    /// The first try is still being worked on, and a later one will get its result.
    pub(crate) fn is_first_try_running(self, status: StatusCode) -> bool {
        self.has_key && status == StatusCode::CONFLICT
    }
}

/// What the tries of one request know of each other.
#[derive(Default)]
pub(crate) struct Tries {
    started: AtomicU32,
    running: AtomicU32,
    without_effect: AtomicU32,
}

pub(crate) struct Try<'a>(&'a Tries);

impl Tries {
    pub(crate) fn count(&self) -> u32 {
        self.started.load(Relaxed)
    }

    pub(crate) fn start(&self) -> Try<'_> {
        self.started.fetch_add(1, Relaxed);
        self.running.fetch_add(1, Relaxed);
        Try(self)
    }
}

impl Try<'_> {
    pub(crate) fn is_alone(&self) -> bool {
        self.0.started.load(Relaxed) == 1
    }

    pub(crate) fn has_rival(&self) -> bool {
        self.0.running.load(Relaxed) > 1
    }

    /// Ask this before [`had`](Self::had).
    #[inline]
    pub(crate) fn may_follow_an_effect(&self) -> bool {
        self.0.started.load(Relaxed) - self.0.without_effect.load(Relaxed) > 1
    }

    pub(crate) fn had(&self, effect: Effect) {
        self.0
            .without_effect
            .fetch_add(u32::from(effect == Effect::None), Relaxed);
    }
}

impl Drop for Try<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Relaxed);
    }
}
