//! When a request may be sent again, and when an answer may only be the echo of an earlier try.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use http::header::{IF_MATCH, IF_NONE_MATCH, IF_UNMODIFIED_SINCE};
use http::{HeaderMap, HeaderName, Method, StatusCode};
use retry_runtime::codes;

use crate::Repeat;
use crate::headers::{self, GRPC_STATUS, SHOULD_RETRY, TOOK_EFFECT, grpc_code};

pub(crate) const RESOURCE_EXHAUSTED: u8 = 8;
pub(crate) const UNAVAILABLE: u8 = 14;
const ABORTED: u8 = 10;

/// A definite refusal, or a conflict.
pub(crate) fn is_grpc_refusal(code: u8) -> bool {
    codes::is_refusal_grpc(code.into()) || code == ABORTED
}

/// After which failures a request is sent again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Repeats {
    Always,
    /// A conditional write, which would fail against its own first try.
    IfRefused,
    IfInvited,
    Never,
}

/// What a failed try may have done.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    NeverSent,
    /// The server turned it away, and says to send it again.
    Invited,
    Refused,
    /// A 503. A proxy also says that of a server that it has lost.
    LikelyRefused,
    Unknown,
}

/// What the head of a request tells.
#[derive(Clone, Copy)]
pub(crate) struct Kind {
    pub(crate) repeats: Repeats,
    has_key: bool,
    is_write: bool,
    is_delete: bool,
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
            None if !method.is_idempotent() => Repeats::IfInvited,
            None if CONDITIONS.iter().any(|name| headers.contains_key(name)) => Repeats::IfRefused,
            None => Repeats::Always,
        };
        Self {
            repeats,
            has_key,
            is_write,
            is_delete: method == Method::DELETE,
        }
    }

    pub(crate) fn effect_of(self, (status, headers): (StatusCode, &mut HeaderMap)) -> Effect {
        let is_asked_for = || {
            headers::text(headers, SHOULD_RETRY).is_some_and(|it| it.eq_ignore_ascii_case("true"))
        };
        match (
            status.as_u16(),
            headers
                .contains_key(GRPC_STATUS)
                .then(|| grpc_code(headers)),
        ) {
            _ if headers.contains_key(TOOK_EFFECT) => Effect::Unknown,
            (429, _) => Effect::Invited,
            (200, Some(UNAVAILABLE | RESOURCE_EXHAUSTED))
                if headers::pushback_millis(headers).is_some() =>
            {
                Effect::Invited
            }
            (200, Some(code)) if is_grpc_refusal(code) => Effect::Refused,
            (400.., _) if is_asked_for() => Effect::Invited,
            (status, _) if codes::is_refusal_http(status) => Effect::Refused,
            (503, _) => Effect::LikelyRefused,
            _ => Effect::Unknown,
        }
    }

    pub(crate) fn may_repeat_after(self, effect: Effect) -> bool {
        match self.repeats {
            Repeats::Always => true,
            Repeats::IfRefused => effect != Effect::Unknown,
            Repeats::IfInvited => matches!(effect, Effect::NeverSent | Effect::Invited),
            Repeats::Never => false,
        }
    }

    /// What this layer would not repeat, the calls around it must not either.
    pub(crate) fn is_commit(self) -> bool {
        self.repeats != Repeats::Always
    }

    pub(crate) fn rules_out_commit(self, effect: Effect) -> bool {
        match effect {
            Effect::NeverSent | Effect::Invited | Effect::Refused => true,
            Effect::LikelyRefused => self.repeats == Repeats::IfRefused,
            Effect::Unknown => false,
        }
    }

    /// Whether a server gives this status to a write that it has already got, or before it looks at
    /// the request.
    pub(crate) fn may_be_echo(self, status: StatusCode) -> bool {
        self.is_write && matches!(status.as_u16(), 401 | 409 | 412 | 429 | 503)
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
    pub(crate) fn may_follow_an_effect(&self) -> bool {
        self.0.started.load(Relaxed) - self.0.without_effect.load(Relaxed) > 1
    }

    pub(crate) fn had(&self, effect: Effect) {
        self.0
            .without_effect
            .fetch_add(u32::from(effect != Effect::Unknown), Relaxed);
    }
}

impl Drop for Try<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Relaxed);
    }
}
