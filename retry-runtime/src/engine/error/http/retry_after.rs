//! Reads a `Retry-After` value (RFC 9110, sections 10.2.3 and 5.6.7).

use std::time::{Duration, SystemTime};

use crate::engine::time::host;

pub(super) fn parse(value: &str, response_date: Option<&str>) -> Option<Duration> {
    // A proxy may have joined the header with its own copy.
    let (first, _) = value
        .trim()
        .split_once(", ")
        .filter(|(first, copy)| first == copy)
        .unwrap_or((value.trim(), ""));
    let number = seconds(first).map(|number| time_or_delay(number, response_date));
    number
        .or_else(|| Some(until(date(value)?, response_date)))
        .or_else(|| timestamp(first, response_date))
}

/// Servers differ in what a number means, and its size tells: a delay, a Unix time, or one in
/// milliseconds.
pub(super) fn time_or_delay(number: Duration, response_date: Option<&str>) -> Duration {
    let since_epoch = match number.as_secs() {
        ..=1_000_000_000 | u64::MAX => return number,
        1_000_000_001..=1_000_000_000_000 => number,
        _ => number / 1000,
    };
    SystemTime::UNIX_EPOCH
        .checked_add(since_epoch)
        .map_or(number, |time| until(time, response_date))
}

/// By RFC 3339, in UTC.
pub(super) fn timestamp(text: &str, response_date: Option<&str>) -> Option<Duration> {
    Some(until(humantime::parse_rfc3339(text).ok()?, response_date))
}

/// By the server's own clock, if it gave the time.
fn until(come_back: SystemTime, response_date: Option<&str>) -> Duration {
    come_back
        .duration_since(response_date.and_then(date).unwrap_or_else(host::date))
        .unwrap_or_default()
}

pub(super) fn seconds(text: &str) -> Option<Duration> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) {
        return None;
    }
    let nanos = format!("{fraction:0<9.9}").parse().ok()?;
    Some(
        whole
            .parse()
            .map_or(Duration::MAX, |whole| Duration::new(whole, nanos)),
    )
}

/// Smooths over what `httpdate` refuses: extra spaces, a leap second, other names for GMT, and
/// two-digit years from 70 on in this century.
fn date(text: &str) -> Option<SystemTime> {
    let leap_second = Duration::from_secs(text.contains("23:59:60").into());
    let text = text.replace("23:59:60", "23:59:59");
    let zone = |word| {
        if matches!(word, "UTC" | "UT" | "Z" | "+0000" | "-0000" | "+00:00") {
            "GMT"
        } else {
            word
        }
    };
    let words: Vec<&str> = text.split_whitespace().map(zone).collect();
    let parsed = match words[..] {
        [weekday, month, day, time, year] => {
            httpdate::parse_http_date(&format!("{weekday} {month} {day:>2} {time} {year}"))
        }
        // Only one of the two centuries fits the weekday.
        [weekday, day_month_year, time, zone] => httpdate::parse_http_date(&words.join(" "))
            .or_else(|error| {
                let (day_month, year) = day_month_year.rsplit_once('-').ok_or(error)?;
                httpdate::parse_http_date(&format!(
                    "{weekday:.3}, {} 20{year} {time} {zone}",
                    day_month.replace('-', " ")
                ))
            }),
        _ => httpdate::parse_http_date(&words.join(" ")),
    };
    parsed.ok()?.checked_add(leap_second)
}
