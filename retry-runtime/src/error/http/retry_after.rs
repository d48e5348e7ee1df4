//! Reads a `Retry-After` value (RFC 9110, sections 10.2.3 and 5.6.7).

use std::time::{Duration, SystemTime};

use crate::time::host;

pub(super) fn parse(value: &str, response_date: Option<&str>) -> Option<Duration> {
    seconds(value.trim()).or_else(|| Some(until(date(value)?, response_date)))
}

/// By the server's own clock, if it gave the time.
pub(super) fn until(come_back: SystemTime, response_date: Option<&str>) -> Duration {
    come_back.duration_since(response_date.and_then(date).unwrap_or_else(host::date)).unwrap_or_default()
}

pub(super) fn seconds(text: &str) -> Option<Duration> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) {
        return None;
    }
    let nanos = format!("{fraction:0<9.9}").parse().ok()?;
    Some(whole.parse().map_or(Duration::MAX, |whole| Duration::new(whole, nanos)))
}

/// Smooths over what `httpdate` refuses: extra spaces, a leap second, and two-digit years from 70 on in this century.
fn date(text: &str) -> Option<SystemTime> {
    let leap_second = Duration::from_secs(text.contains("23:59:60").into());
    let text = text.replace("23:59:60", "23:59:59");
    let words: Vec<&str> = text.split_whitespace().collect();
    let parsed = match words[..] {
        [weekday, month, day, time, year] => {
            httpdate::parse_http_date(&format!("{weekday} {month} {day:>2} {time} {year}"))
        }
        // Only one of the two centuries fits the weekday.
        [weekday, day_month_year, time, zone] => httpdate::parse_http_date(&words.join(" ")).or_else(|error| {
            let (day_month, year) = day_month_year.rsplit_once('-').ok_or(error)?;
            httpdate::parse_http_date(&format!("{weekday:.3}, {} 20{year} {time} {zone}", day_month.replace('-', " ")))
        }),
        _ => httpdate::parse_http_date(&words.join(" ")),
    };
    parsed.ok()?.checked_add(leap_second)
}
