use std::time::Duration;

use tonic::{Code, Status};

use super::{Advice, Kind};
use crate::Verdict;
use crate::chain::{Link, downcast};
use crate::codes::is_transient_grpc;

pub(super) fn kind(link: Link<'_>) -> Option<Kind> {
    let status = downcast::<Status>(link)?;
    match (status.code(), pushback(status)) {
        (code, pushback) if is_transient_grpc(code as i32) => Some(Kind::Other(pushback.unwrap_or(Verdict::Retry))),
        // A time to come back tells a quota from a message that is too large.
        (Code::ResourceExhausted, Some(pushback)) => Some(Kind::Other(pushback)),
        // tonic wraps a broken connection in one of these, with the cause as the source.
        (Code::Unknown | Code::Internal | Code::Cancelled, _) if link.source().is_some() => None,
        _ => Some(Kind::Other(Verdict::Stop)),
    }
}

pub(super) fn advice(link: Link<'_>) -> Option<Advice> {
    let pushback = pushback(downcast::<Status>(link)?)?;
    Some(Advice { status: None, retries: pushback.retries(), hint: pushback.hint() })
}

/// A value that is negative or no 32-bit number means "do not retry".
fn pushback(status: &Status) -> Option<Verdict> {
    let text = status.metadata().get("grpc-retry-pushback-ms")?.to_str().unwrap_or_default();
    let millis = text.trim().parse::<i32>().ok().and_then(|millis| u64::try_from(millis).ok());
    Some(millis.map_or(Verdict::Stop, |millis| Verdict::RetryAfter(Duration::from_millis(millis))))
}
