// The text of policy options, and what to say when it is wrong.
//
// The runtime compiles this same file through `value_grammar!`, so the attribute and the run-time
// parser cannot disagree. Each crate brings its own `Backoff` and `Jitter`, and what further
// durations it reads. Every `Err` is the fix, without the key and the value.

use std::time::Duration;

use super::{Backoff, Jitter, clock_or_iso_duration};

const LONGEST: Duration = Duration::from_secs(30 * 24 * 60 * 60);
pub(crate) const DEFAULT_BASE: Duration = Duration::from_millis(100);

pub(crate) const POLICY_KEYS: &[&str] = &[
    "max",
    "attempts",
    "base",
    "cap",
    "backoff",
    "factor",
    "jitter",
    "deadline",
    "max_hint",
    "reset_after",
];
pub(crate) const BACKOFF_NAMES: &[&str] = &["exponential", "constant", "linear", "fibonacci"];
pub(crate) const JITTER_NAMES: &[&str] = &["full", "equal", "decorrelated", "none"];

/// Our key, and what other retry libraries call it.
const FOREIGN_KEYS: &[(&str, &[&str])] = &[
    (
        "max",
        &[
            "max_retries",
            "retries",
            "times",
            "max_times",
            "count",
            "limit",
            "max_retry_attempts",
        ],
    ),
    (
        "attempts",
        &["max_attempts", "tries", "max_tries", "stop_after_attempt"],
    ),
    (
        "base",
        &[
            "delay",
            "min_delay",
            "initial_delay",
            "base_delay",
            "delay_ms",
            "wait",
            "sleep",
        ],
    ),
    (
        "base",
        &[
            "interval",
            "initial_interval",
            "wait_initial",
            "wait_duration",
            "backoff_ms",
        ],
    ),
    (
        "cap",
        &[
            "max_delay",
            "max_wait",
            "wait_max",
            "max_interval",
            "max_backoff",
        ],
    ),
    ("backoff", &["strategy", "backoff_type"]),
    (
        "factor",
        &["multiplier", "exponent", "exp_base", "backoff_factor"],
    ),
    (
        "jitter",
        &["use_jitter", "randomization_factor", "wait_jitter"],
    ),
    (
        "deadline",
        &[
            "total_delay",
            "max_elapsed",
            "max_elapsed_time",
            "max_duration",
            "stop_after_delay",
        ],
    ),
    ("on", &["retry_on", "errors", "exceptions", "handle"]),
    ("except", &["ignore", "abort_on", "stop_on"]),
    (
        "when",
        &[
            "if",
            "retry_if",
            "condition",
            "predicate",
            "should_retry",
            "should_handle",
        ],
    ),
    (
        "on_retry",
        &["notify", "before_sleep", "on_error", "on_backoff"],
    ),
    ("breaker", &["circuit_breaker", "circuit"]),
    ("budget", &["retry_budget"]),
    (
        "failures",
        &["threshold", "failure_threshold", "consecutive_failures"],
    ),
    (
        "cooldown",
        &["break_duration", "reset_timeout", "recovery_timeout"],
    ),
    ("window", &["ttl", "sampling_duration"]),
];

/// The policy options that a piece of text gives.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Given {
    pub(crate) max: Option<u32>,
    pub(crate) is_forever: bool,
    pub(crate) attempts: Option<u32>,
    pub(crate) base: Option<Duration>,
    pub(crate) cap: Option<Duration>,
    pub(crate) backoff: Option<Backoff>,
    pub(crate) factor: Option<f64>,
    pub(crate) jitter: Option<Jitter>,
    pub(crate) deadline: Option<Duration>,
    pub(crate) max_hint: Option<Duration>,
    pub(crate) reset_after: Option<Duration>,
}

impl Given {
    pub(crate) fn set(&mut self, key: &str, text: &str) -> Result<(), String> {
        match key {
            "max" if is_forever(text) => self.is_forever = true,
            "max" => self.max = Some(count(text)?),
            "attempts" if is_forever(text) => return Err("write `max = \"forever\"`".to_owned()),
            "attempts" => self.attempts = Some(attempts(text)?),
            "base" => self.base = Some(duration(text)?),
            "cap" => self.cap = Some(duration(text)?),
            "backoff" => self.backoff = Some(backoff(text)?),
            "factor" => self.factor = Some(factor(text)?),
            "jitter" => self.jitter = Some(jitter(text)?),
            "deadline" => self.deadline = Some(duration(text)?),
            "max_hint" => self.max_hint = Some(duration(text)?),
            "reset_after" => self.reset_after = Some(duration(text)?),
            _ => return Err(unknown_key(key, POLICY_KEYS)),
        }
        Ok(())
    }

    /// The key that contradicts another, and the fix. `implied_base` is the base that applies if
    /// none is given.
    pub(crate) fn conflict(
        &self,
        implied_base: Option<Duration>,
    ) -> Option<(&'static str, String)> {
        if (self.max.is_some() || self.is_forever) && self.attempts.is_some() {
            return Some(("attempts", MAX_WITH_ATTEMPTS.to_owned()));
        }
        if let (Some(cap), Some(base)) = (self.cap, self.base.or(implied_base)) {
            if cap < base {
                let base = humantime::format_duration(base);
                return Some((
                    "cap",
                    format!("the cap is below `base` ({base}); raise `cap` or lower `base`"),
                ));
            }
        }
        if self.factor.is_some() && self.has_no_factor() {
            return Some(("factor", FACTOR_WITHOUT_GROWTH.to_owned()));
        }
        None
    }

    pub(crate) fn has_no_factor(&self) -> bool {
        self.backoff
            .is_some_and(|backoff| backoff != Backoff::Exponential)
    }
}

pub(crate) const MAX_WITH_ATTEMPTS: &str =
    "`max` counts the retries and `attempts` counts the first try too; keep one of them";
pub(crate) const FACTOR_WITHOUT_GROWTH: &str = "only the exponential backoff has a factor; remove \
                                                `factor`, or write `backoff = \"exponential\"`";

pub(crate) fn is_forever(text: &str) -> bool {
    text.trim().eq_ignore_ascii_case("forever")
}

pub(crate) fn count(text: &str) -> Result<u32, String> {
    text.trim()
        .replace('_', "")
        .parse()
        .map_err(|_| format!("write a whole number from 0 to {}, such as 3", u32::MAX))
}

fn attempts(text: &str) -> Result<u32, String> {
    match count(text)? {
        0 => Err("the body runs at least once; write `attempts = 1` for no retries".to_owned()),
        attempts => Ok(attempts),
    }
}

fn factor(text: &str) -> Result<f64, String> {
    match number(text) {
        Some(factor) if factor >= 1.0 => Ok(factor),
        Some(_) => {
            Err("a factor under 1 would shrink the waits; write 1 or more, such as 2".to_owned())
        }
        None => Err("write a number that is 1 or more, such as 2 or 1.5".to_owned()),
    }
}

fn number(text: &str) -> Option<f64> {
    text.trim()
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}

pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let parsed = match (clock_or_iso_duration(text), ambiguity(text)) {
        (Some(duration), _) => Ok(duration),
        (None, Some(fix)) => return Err(fix),
        (None, None) => parse_in_parts(text),
    };
    match parsed {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err("write a duration of 30 days at most".to_owned()),
        Err(humantime::DurationError::NumberOverflow) => Err("write a duration of 30 days at \
                                                              most, as a whole number of a \
                                                              smaller unit"
            .to_owned()),
        Err(_) => Err(
            "write a duration such as \"500ms\", \"1.5s\" or \"1m 30s\" (units: ns, us, ms, s, m, \
             h, d)"
                .to_owned(),
        ),
    }
}

/// Sums one number and unit at a time, because humantime's own sum can panic next to `u64::MAX`
/// seconds.
fn parse_in_parts(text: &str) -> Result<Duration, humantime::DurationError> {
    let zero = if text.starts_with('.') { "0" } else { "" };
    let text = format!("{zero}{}", text.to_lowercase().replace('_', ""));
    let mut total = Duration::ZERO;
    let mut start = 0;
    let mut seen_unit = false;
    for (index, c) in text.char_indices() {
        if c.is_ascii_digit() && seen_unit {
            total = total.saturating_add(humantime::parse_duration(&text[start..index])?);
            (start, seen_unit) = (index, false);
        }
        seen_unit |= c.is_alphabetic();
    }
    Ok(total.saturating_add(humantime::parse_duration(&text[start..])?))
}

/// Spellings that humantime takes, or nearly takes, in a sense that the writer may not have meant.
fn ambiguity(text: &str) -> Option<String> {
    // Only what loads is advised.
    let advise = |why: &str, readings: &[String]| {
        let mut readings = Vec::from_iter(readings.iter().map(String::as_str));
        readings.retain(|it| {
            ambiguity(it).is_none() && parse_in_parts(it).is_ok_and(|duration| duration <= LONGEST)
        });
        let advice = if readings.is_empty() {
            "a duration such as \"1.5s".into()
        } else {
            format!("\"{}", readings.join("\" or \""))
        };
        Some(format!("{why}; write {advice}\""))
    };
    if text != "0" && number(&text.replace('_', "")).is_some_and(|number| number >= 0.0) {
        return advise(
            "a duration needs a unit",
            &[format!("{text}ms"), format!("{text}s")],
        );
    }
    if text.starts_with(|c: char| c.is_ascii_digit())
        && text
            .split(|c: char| !c.is_alphabetic())
            .any(|unit| unit == "M")
    {
        return advise("`M` means months, and `m` minutes", &[text.to_lowercase()]);
    }
    if text.starts_with('-') {
        return Some("a duration cannot be negative; remove the `-`".to_owned());
    }
    if text
        .as_bytes()
        .windows(3)
        .any(|three| matches!(three, [b'0'..=b'9', b',', b'0'..=b'9']))
    {
        return advise(
            "a comma in a number is ambiguous",
            &[text.replace(',', "."), text.replace(',', "")],
        );
    }
    if has_space_between_digits(text) {
        return Some(
            "two numbers have no unit between them; give each a unit, or remove the space"
                .to_owned(),
        );
    }
    None
}

fn has_space_between_digits(text: &str) -> bool {
    let mut follows_digit = false;
    for word in text.split_whitespace() {
        if follows_digit && word.starts_with(|c: char| c.is_ascii_digit()) {
            return true;
        }
        follows_digit = word.as_bytes().last().is_some_and(u8::is_ascii_digit);
    }
    false
}

fn backoff(text: &str) -> Result<Backoff, String> {
    match text.trim().to_lowercase().as_str() {
        "exponential" => Ok(Backoff::Exponential),
        "constant" => Ok(Backoff::Constant),
        "linear" => Ok(Backoff::Linear),
        "fibonacci" => Ok(Backoff::Fibonacci),
        "fixed" => Err("write \"constant\"".to_owned()),
        other => Err(unknown_value(other, BACKOFF_NAMES, "")),
    }
}

fn jitter(text: &str) -> Result<Jitter, String> {
    match text.trim().to_lowercase().as_str() {
        "none" => Ok(Jitter::None),
        "full" => Ok(Jitter::Full),
        "equal" => Ok(Jitter::Equal),
        "decorrelated" => Ok(Jitter::Decorrelated),
        other if other.contains(|c: char| c.is_ascii_digit()) => spread(other),
        other => Err(unknown_value(
            other,
            JITTER_NAMES,
            ", or a share such as \"20%\"",
        )),
    }
}

/// `20%` and `±20%` go both ways, `+10%` and `-10%` one way, and `-20%+10%` gives each side.
fn spread(text: &str) -> Result<Jitter, String> {
    let (below, above) = match (text.strip_prefix('-'), text.strip_prefix('+')) {
        (Some(below), _) => below.split_once('+').unwrap_or((below, "0")),
        (_, Some(above)) => ("0", above),
        _ => (text.trim_start_matches('±'), text.trim_start_matches('±')),
    };
    let (below, above) = (share(below)?, share(above)?);
    if below > 1.0 || above > 10.0 {
        return Err(
            "a wait can spread 100% down and 1000% up at most; write a share such as \"20%\""
                .to_owned(),
        );
    }
    Ok(Jitter::spread(below, above))
}

/// A fraction, written `0.2` or `20%`.
pub(crate) fn share(text: &str) -> Result<f64, String> {
    let text = text.trim();
    let percent = text.strip_suffix('%');
    match number(percent.unwrap_or(text)) {
        Some(number) if number >= 0.0 && percent.is_some() => Ok(number / 100.0),
        Some(number) if (0.0..=1.0).contains(&number) => Ok(number),
        Some(number) if number > 1.0 => Err(format!(
            "a bare number above 1 is ambiguous; write \"{text}%\" or \"{:.0}%\"",
            number * 100.0
        )),
        _ => Err("write a share such as \"20%\" or 0.2".to_owned()),
    }
}

pub(crate) fn unknown_key(key: &str, known: &[&str]) -> String {
    let ours = FOREIGN_KEYS
        .iter()
        .find(|(ours, theirs)| theirs.contains(&key) && known.contains(ours));
    match (ours, nearest(key, known)) {
        (Some((ours, _)), _) => format!("here it is called `{ours}`"),
        (None, Some(nearest)) => format!("did you mean `{nearest}`?"),
        (None, None) => format!("use one of `{}`", known.join("`, `")),
    }
}

pub(crate) fn unknown_value(value: &str, known: &[&str], others: &str) -> String {
    match nearest(value, known) {
        Some(nearest) => format!("did you mean \"{nearest}\"?"),
        None => format!("write one of \"{}\"{others}", known.join("\", \"")),
    }
}

pub(crate) fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = word.to_lowercase();
    let distances = known
        .iter()
        .map(|name| (strsim::osa_distance(&word, name), *name));
    let (distance, closest) = distances.min_by_key(|(distance, _)| *distance)?;
    if distance <= closest.len().div_ceil(3) {
        return Some(closest);
    }
    known
        .iter()
        .copied()
        .find(|name| word.len() >= 3 && name.starts_with(&word))
}
