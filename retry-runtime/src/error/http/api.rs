//! The headers by which web APIs say whether to come back, and when.

use std::time::{Duration, SystemTime};

use super::retry_after;

/// What [`HttpError::header`](super::HttpError::header) keeps, besides `Retry-After` and `Date`.
pub(super) const NAMES: [&str; 5] =
    ["retry-after-ms", "x-ratelimit-remaining", "x-ratelimit-reset", "x-should-retry", "stripe-should-retry"];

/// A century. No server means that.
const ABSURD: Duration = Duration::from_secs(100 * 365 * 86_400);

/// The values, in the order of [`NAMES`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct ApiHeaders(pub(super) [Option<Box<str>>; NAMES.len()]);

impl ApiHeaders {
    /// `standard` is the hint of `Retry-After`.
    pub(super) fn hint(&self, standard: Option<Duration>, date: Option<&str>) -> Option<Duration> {
        let [millis, remaining, reset, ..] = &self.0;
        let number = |value: &Option<Box<str>>| retry_after::seconds(value.as_ref()?.trim());
        let sane = |hint: Option<Duration>| hint.filter(|hint| *hint < ABSURD);
        let reset = number(reset).filter(|_| number(remaining) == Some(Duration::ZERO));
        let millis = number(millis).map(|millis| millis / 1000);
        sane(millis).or(sane(standard)).or(sane(reset.and_then(|reset| until(reset, date))))
    }

    pub(super) fn should_retry(&self) -> Option<bool> {
        let [.., common, stripe] = &self.0;
        let read = |value: &Option<Box<str>>| value.as_ref()?.trim().to_ascii_lowercase().parse().ok();
        read(common).or(read(stripe))
    }
}

/// APIs differ in what the number means, and its size tells.
fn until(reset: Duration, date: Option<&str>) -> Option<Duration> {
    let since_epoch = match reset.as_secs() {
        ..=1_000_000_000 => return Some(reset),
        1_000_000_001..=1_000_000_000_000 => reset,
        _ => reset / 1000,
    };
    Some(retry_after::until(SystemTime::UNIX_EPOCH.checked_add(since_epoch)?, date))
}
