//! The headers by which web APIs say whether to come back, and when.

use std::time::Duration;

use super::retry_after::{seconds, time_or_delay, timestamp};

const IN_MILLISECONDS: [&str; 2] = ["retry-after-ms", "x-ms-retry-after-ms"];
const SHOULD_RETRY: [&str; 2] = ["x-should-retry", "stripe-should-retry"];
/// `InboundLayer` adds it to an error response after its handler has committed.
const TOOK_EFFECT: &str = "x-may-have-taken-effect";
/// The IETF's drafts from the seventh on.
const ALL_QUOTAS: &str = "ratelimit";
const MOST_KEPT: usize = 32;

/// A century. No server means that.
const ABSURD: Duration = Duration::from_secs(100 * 365 * 86_400);

/// What [`HttpError::header`](super::HttpError::header) keeps besides `Retry-After` and `Date`, by
/// names in lower case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct ApiHeaders(pub(super) Vec<(String, Box<str>)>);

impl ApiHeaders {
    pub(super) fn add(&mut self, name: String, value: &str) {
        let is_of_quota = name.contains("ratelimit") || name.contains("rate-limit");
        let is_wanted = is_of_quota
            && (name.contains("reset") || name.contains("remaining") || name == ALL_QUOTAS)
            || [IN_MILLISECONDS, SHOULD_RETRY]
                .as_flattened()
                .contains(&&*name);
        if is_wanted && self.0.len() < MOST_KEPT
            || name == TOOK_EFFECT && !self.may_have_taken_effect()
        {
            self.0.push((name, value.trim().into()));
        }
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0
            .iter()
            .rfind(|(known, _)| known == name)
            .map(|(_, value)| &**value)
    }

    /// `standard` is the hint of `Retry-After`.
    pub(super) fn hint(&self, standard: Option<Duration>, date: Option<&str>) -> Option<Duration> {
        let millis = IN_MILLISECONDS
            .into_iter()
            .filter_map(|name| Some(seconds(self.get(name)?)? / 1000));
        let is_sane = |hint: &Duration| *hint < ABSURD;
        let resets = || {
            self.0
                .iter()
                .filter_map(|(name, value)| self.reset(name, value, date))
                .filter(is_sane)
                .max()
        };
        millis.chain(standard).find(is_sane).or_else(resets)
    }

    /// `None` unless this header is about a quota that is used up. Vendors differ in all but the
    /// words "reset" and "remaining".
    fn reset(&self, name: &str, value: &str, date: Option<&str>) -> Option<Duration> {
        if name == ALL_QUOTAS {
            return if value.contains("remaining=") {
                reset_among(value.split(','), "remaining", "reset")
            } else {
                value
                    .split(',')
                    .filter_map(|quota| {
                        // The twelfth draft renamed both parameters.
                        let parameters = quota.split(';');
                        reset_among(parameters.clone(), "a", "w")
                            .or_else(|| reset_among(parameters, "r", "t"))
                    })
                    .max()
            };
        }
        let remaining = self
            .get(&name.replace("reset", "remaining"))
            .filter(|_| name.contains("reset"))?;
        seconds(remaining).filter(Duration::is_zero)?;
        let in_units = || {
            Some(value)
                .filter(|text| text.len() < 20)
                .and_then(|text| humantime::parse_duration(text).ok())
        };
        seconds(value)
            .map(|number| time_or_delay(number, date))
            .or_else(|| timestamp(value, date))
            .or_else(in_units)
    }

    pub(super) fn may_have_taken_effect(&self) -> bool {
        self.get(TOOK_EFFECT).is_some()
    }

    pub(super) fn should_retry(&self) -> Option<bool> {
        SHOULD_RETRY
            .into_iter()
            .find_map(|name| self.get(name)?.to_ascii_lowercase().parse().ok())
    }
}

fn reset_among<'a>(
    pairs: impl Iterator<Item = &'a str> + Clone,
    remaining: &str,
    reset: &str,
) -> Option<Duration> {
    let value = |key: &str| {
        pairs
            .clone()
            .find_map(|pair| seconds(pair.trim().strip_prefix(key)?.strip_prefix('=')?))
    };
    value(remaining).filter(Duration::is_zero).and(value(reset))
}
