//! Reads `500/m`, `0.5/s`, `10r/s`, `500 rpm`, `10 per second`, or a list of them.

use std::time::Duration;

use crate::engine::policy::LONGEST;
use crate::engine::window;
use crate::extensions::limiter::MOST_RATES;
use crate::extensions::settings::override_table::grammar;
use crate::extensions::settings::text::unquote;

const FORM: &str = "write a number above 0 and a period, such as \"10/s\", \"500/m\" or \"1/2s\"";
/// What may follow the number, in the singular. A `k` or an `M` may not, since it would be taken
/// for one of these.
const REQUESTS: [&str; 5] = ["r", "q", "req", "request", "call"];
const TOKENS: [&str; 3] = ["t", "tok", "token"];

/// What the key counts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Counts {
    Requests,
    Costs,
}

pub(super) fn read<Units: TryFrom<u64>>(
    text: &str,
    counts: Counts,
) -> Result<Vec<(Units, Duration)>, String> {
    if text
        .as_bytes()
        .windows(3)
        .any(|bytes| matches!(bytes, [b'0'..=b'9', b',', b'0'..=b'9']))
        && !text.starts_with('[')
    {
        return Err(format!("a comma separates rates, not digits; {FORM}"));
    }
    let list = text
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
        .unwrap_or(text)
        .trim();
    let items = list.strip_suffix(',').unwrap_or(list).split(',');
    let rates = items
        .map(|item| one(unquote(item), counts))
        .collect::<Result<Vec<_>, _>>()?;
    if rates.len() > MOST_RATES {
        return Err(format!("write {MOST_RATES} rates at most"));
    }
    if rates
        .iter()
        .enumerate()
        .any(|(index, (_, per))| rates[..index].iter().any(|(_, earlier)| earlier == per))
    {
        return Err("two rates have the same period; keep one".to_owned());
    }
    Ok(rates)
}

fn one<Units: TryFrom<u64>>(text: &str, counts: Counts) -> Result<(Units, Duration), String> {
    let (count, per) = split(text).ok_or(FORM)?;
    let number = count.trim_end_matches(|c: char| c.is_alphabetic() || c.is_whitespace());
    let noun = count[number.len()..].trim().to_lowercase();
    let is_among = |nouns: &[&str]| nouns.contains(&noun.strip_suffix('s').unwrap_or(&noun));
    match counts {
        Counts::Requests if is_among(&TOKENS) => {
            return Err("this counts requests; give tokens to `cost_rate`".to_owned());
        }
        Counts::Costs if is_among(&REQUESTS) => {
            return Err("this counts costs; give requests to `rate`".to_owned());
        }
        _ if noun.is_empty() || is_among(&TOKENS) || is_among(&REQUESTS) => {}
        _ => return Err(format!("only digits count here, not `k` or `M`; {FORM}")),
    }
    let per = match per.trim() {
        "M" => {
            return Err(
                "`M` means months, and `m` minutes; write a rate such as \"500/m\"".to_owned(),
            );
        }
        unit if unit.starts_with(char::is_alphabetic) && !unit.starts_with(['P', 'p']) => {
            duration(&format!("1{unit}"))
        }
        written => duration(written),
    };
    let per = per
        .map_err(|_| format!("the period needs a unit, and must be from 1ms to 30 days; {FORM}"))?;
    let (units, periods) = fraction(number)?;
    let per = per.checked_mul(periods).filter(|per| *per <= LONGEST);
    Ok(Units::try_from(units).ok().zip(per).ok_or(FORM)?)
}

fn split(text: &str) -> Option<(&str, &str)> {
    let lower = text.to_ascii_lowercase();
    let at = |word: &str| {
        lower
            .find(word)
            .map(|at| (&text[..at], &text[at + word.len()..]))
    };
    // `rpm`, `tpd` and their like.
    let abbreviated = || {
        let unit = ["s", "m", "h", "d"]
            .into_iter()
            .find(|unit| lower.ends_with(&format!("p{unit}")))?;
        Some((&text[..text.len() - 2], unit))
    };
    at("/").or_else(|| at(" per ")).or_else(abbreviated)
}

/// `2.5` is 5 in 2 periods.
fn fraction(number: &str) -> Result<(u64, u32), String> {
    let number = number.replace('_', "");
    let (whole, decimals) = number.split_once('.').unwrap_or((&number, ""));
    if decimals.len() == 3 && !whole.trim_start_matches('0').is_empty() {
        return Err(format!("the point may separate thousands; {FORM}"));
    }
    let units = format!("{whole}{decimals}")
        .parse::<u64>()
        .ok()
        .filter(|units| *units > 0);
    let (mut units, mut periods) = units
        .zip(10_u32.checked_pow(decimals.len() as u32))
        .ok_or(FORM)?;
    for factor in [2, 5] {
        while units % u64::from(factor) == 0 && periods % factor == 0 {
            (units, periods) = (units / u64::from(factor), periods / factor);
        }
    }
    Ok((units, periods))
}

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    let duration = Some(grammar::duration(text)?).filter(|duration| *duration >= window::SHORTEST);
    duration.ok_or_else(|| "write a duration of 1ms or more".to_owned())
}
