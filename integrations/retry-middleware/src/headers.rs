//! The headers between services. Times are only ever durations, so clocks may differ.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};

pub(crate) const GRPC_TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");
pub(crate) const PREVIOUS_ATTEMPTS: HeaderName =
    HeaderName::from_static("grpc-previous-rpc-attempts");
pub(crate) const GRPC_STATUS: HeaderName = HeaderName::from_static("grpc-status");
pub(crate) const PUSHBACK: HeaderName = HeaderName::from_static("grpc-retry-pushback-ms");
pub(crate) const SHOULD_RETRY: HeaderName = HeaderName::from_static("x-should-retry");
/// Tells a "do not retry" after a commit from one after spent retries. Only the first binds the
/// callers further up.
pub(crate) const TOOK_EFFECT: HeaderName = HeaderName::from_static("x-may-have-taken-effect");
/// Envoy reads none of the above, but does not retry a response that has this.
pub(crate) const ENVOY_STOP: HeaderName = HeaderName::from_static("x-envoy-ratelimited");

const MILLISECOND: Duration = Duration::from_millis(1);
const GRPC_UNITS: [(char, Duration); 6] = [
    ('n', Duration::from_nanos(1)),
    ('u', Duration::from_micros(1)),
    ('m', MILLISECOND),
    ('S', Duration::from_secs(1)),
    ('M', Duration::from_secs(60)),
    ('H', Duration::from_secs(3_600)),
];
const GRPC_MOST: u32 = 99_999_999;

pub(crate) fn text(headers: &HeaderMap, name: impl http::header::AsHeaderName) -> Option<&str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

/// Whether the message is of gRPC or of gRPC-Web.
#[inline]
pub(crate) fn is_grpc(headers: &HeaderMap) -> bool {
    headers
        .get(http::header::CONTENT_TYPE)
        .is_some_and(|it| it.as_bytes().starts_with(b"application/grpc"))
}

/// The server's pushback, if it asks for a retry. One that is negative or no 32-bit number forbids
/// that.
pub(crate) fn pushback_millis(headers: &HeaderMap) -> Option<&str> {
    text(headers, PUSHBACK).filter(|text| text.parse::<i32>().is_ok_and(|millis| millis >= 0))
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn count(text: &str) -> Option<u64> {
    text.parse()
        .ok()
        .filter(|count| *count > 0 && is_digits(text))
}

pub(crate) fn grpc_timeout(headers: &HeaderMap) -> Option<Duration> {
    let text = text(headers, GRPC_TIMEOUT)?;
    let (digits, unit) = GRPC_UNITS
        .into_iter()
        .find_map(|(letter, unit)| Some((text.strip_suffix(letter)?, unit)))?;
    Some(
        unit * u32::try_from(count(digits)?)
            .ok()
            .filter(|count| *count <= GRPC_MOST)?,
    )
}

/// The shortest that the request gives. Zero is nonsense, since proxies write it for "none".
pub(crate) fn time_left(headers: &HeaderMap) -> Option<Duration> {
    let millis = |name| count(text(headers, name)?).map(Duration::from_millis);
    let seconds = text(headers, "expect-within").filter(|text| text.split('.').all(is_digits));
    let seconds = seconds.and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok());
    let all = [
        grpc_timeout(headers),
        millis("x-envoy-expected-rq-timeout-ms"),
        millis("connect-timeout-ms"),
        seconds,
    ];
    all.into_iter()
        .flatten()
        .filter(|time| !time.is_zero())
        .min()
}

pub(crate) fn is_retry(headers: &HeaderMap) -> bool {
    text(headers, PREVIOUS_ATTEMPTS).and_then(count).is_some()
        || text(headers, "x-envoy-attempt-count").and_then(count) > Some(1)
}

/// What one attempt tells the server.
#[derive(Clone, Copy, Default)]
pub(crate) struct Propagated {
    pub(crate) time_left: Option<Duration>,
    pub(crate) previous_attempts: u32,
}

impl Propagated {
    #[cfg(feature = "reqwest")]
    pub(crate) fn is_any(self) -> bool {
        self.time_left.is_some() || self.previous_attempts > 0
    }

    #[inline]
    pub(crate) fn write(self, headers: &mut HeaderMap) {
        if let Some(time_left) = self.time_left {
            let time_left =
                grpc_timeout(headers).map_or(time_left, |written| written.min(time_left));
            if let Some(value) = as_grpc_timeout(time_left) {
                headers.insert(GRPC_TIMEOUT, value);
            }
        }
        if self.previous_attempts > 0 {
            headers.insert(PREVIOUS_ATTEMPTS, self.previous_attempts.into());
        }
    }
}

/// Rounded up, or each hop would lose a millisecond.
fn as_grpc_timeout(time: Duration) -> Option<HeaderValue> {
    let units = GRPC_UNITS
        .into_iter()
        .filter(|(_, unit)| *unit >= MILLISECOND);
    let mut counts =
        units.map(|(letter, unit)| (time.as_nanos().div_ceil(unit.as_nanos()).max(1), letter));
    let (count, letter) = counts.find(|(count, _)| *count <= GRPC_MOST.into())?;
    format!("{count}{letter}").try_into().ok()
}

/// `UNKNOWN` if it cannot be read.
pub(crate) fn grpc_code(headers: &HeaderMap) -> u8 {
    text(headers, GRPC_STATUS)
        .and_then(|code| code.parse().ok())
        .unwrap_or(2)
}
