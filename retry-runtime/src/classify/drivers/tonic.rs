use std::time::Duration;

use tonic::{Code, Status};

use crate::classify::chain::{Link, downcast};
use crate::classify::codes::is_transient_grpc;
use crate::classify::{Cause, Failure};
use crate::engine::Verdict;

pub(super) fn read(link: Link<'_>) -> Option<Failure> {
    let status = downcast::<Status>(link)?;
    let pushback = pushback(status);
    let cause = match status.code() {
        // tonic wraps a broken connection in one of these, with the cause as the source.
        Code::Unknown | Code::Internal | Code::Cancelled if link.source().is_some() => None,
        _ if pushback == Some(Verdict::Stop) => Some(Cause::Permanent),
        Code::Aborted => Some(Cause::Conflict),
        code if is_transient_grpc(code as i32) => Some(Cause::Transient),
        // A time to come back tells a quota from a message that is too large.
        Code::ResourceExhausted if pushback.is_some() => Some(Cause::Transient),
        _ => Some(Cause::Permanent),
    };
    let (server_allows_retry, hint) = (pushback.map(Verdict::retries), pushback.and_then(Verdict::hint));
    let may_be_rate_limit = status.code() == Code::ResourceExhausted;
    Some(Failure { cause, status: None, server_allows_retry, hint, may_be_rate_limit })
}

/// A value that is negative or no 32-bit number means "do not retry".
fn pushback(status: &Status) -> Option<Verdict> {
    let text = status.metadata().get("grpc-retry-pushback-ms")?.to_str().unwrap_or_default();
    let millis = text.trim().parse::<i32>().ok().and_then(|millis| u64::try_from(millis).ok());
    Some(millis.map_or(Verdict::Stop, |millis| Verdict::RetryAfter(Duration::from_millis(millis))))
}
