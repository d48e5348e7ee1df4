//! Reads the configuration types through serde. Where their builders clamp a value, a file is
//! refused.

use serde::de::{Deserialize, Deserializer, Error};

use super::rates::{self, duration};
use super::value::Value;
use crate::engine::breaker::{BreakerConfig, Force};
use crate::engine::budget::BudgetConfig;
use crate::engine::policy::Policy;
use crate::extensions::limiter::LimiterConfig;
use crate::extensions::settings::SettingsError;
use crate::extensions::settings::override_table::{Patch, grammar};
use crate::extensions::settings::text::{Pair, read_each, refuse_key};

const BREAKER_KEYS: &[&str] = &[
    "failures",
    "failure_rate",
    "window",
    "min_calls",
    "slow_call",
    "cooldown",
    "max_cooldown",
    "probes",
    "successes",
    "max_keys",
    "force",
];
const BUDGET_KEYS: &[&str] = &["ratio", "window", "min_calls"];
const LIMITER_KEYS: &[&str] = &[
    "concurrency",
    "rate",
    "burst",
    "cost_rate",
    "queue_timeout",
    "max_queue",
    "max_keys",
];

/// What a settings file says of one breaker.
#[derive(Clone, Debug)]
pub(super) struct BreakerEntry {
    /// `None` if it only says `force`, so that an entry added in an incident wipes no settings.
    pub(super) config: Option<BreakerConfig>,
    pub(super) force: Option<Force>,
}

pub(super) fn breaker_entry(pairs: &[Pair]) -> Result<BreakerEntry, SettingsError> {
    let (mut config, mut force) = (BreakerConfig::new(), None);
    read_each(pairs, |key, text| {
        config = match key {
            "force" => return read_force(text).map(|read| force = Some(read)),
            "failures" => config.failures(count(text, u32::MAX)?),
            "failure_rate" => {
                config.failure_rate(share(text, 1e-6, 1.0, "above 0% and up to 100%")?)
            }
            "window" => config.window(duration(text)?),
            "min_calls" => config.min_calls(grammar::count(text)?),
            "slow_call" => config.slow_call(duration(text)?),
            "cooldown" => config.cooldown(duration(text)?),
            "max_cooldown" => config.max_cooldown(duration(text)?),
            "probes" => config.probes(count(text, BreakerConfig::MOST_PROBES)?),
            "successes" => config.successes(count(text, u32::MAX)?),
            "max_keys" => config.max_keys(count(text, u32::MAX)? as usize),
            _ => return Err(grammar::unknown_key(key, BREAKER_KEYS)),
        };
        Ok(())
    })?;
    if let Some(cooldown) = config
        .cooldown
        .filter(|first| config.max_cooldown.is_some_and(|longest| longest < *first))
    {
        let cooldown = humantime::format_duration(cooldown);
        let fix = format!(
            "it is below `cooldown` ({cooldown}); raise `max_cooldown` or lower `cooldown`"
        );
        return Err(refuse_key(pairs, "max_cooldown", &fix));
    }
    Ok(BreakerEntry {
        config: (force.is_none() || pairs.len() > 1).then_some(config),
        force,
    })
}

fn read_force(text: &str) -> Result<Force, String> {
    match text.trim().to_lowercase().as_str() {
        "open" => Ok(Force::Open),
        "closed" => Ok(Force::Closed),
        other => Err(grammar::unknown_value(
            other,
            &["open", "closed"],
            ", or leave `force` out",
        )),
    }
}

fn breaker(pairs: &[Pair]) -> Result<BreakerConfig, SettingsError> {
    match breaker_entry(pairs)? {
        BreakerEntry {
            config: Some(config),
            force: None,
        } => Ok(config),
        _ => Err(refuse_key(
            pairs,
            "force",
            "a `BreakerConfig` cannot hold this; read the file as `Settings`",
        )),
    }
}

pub(super) fn budget(pairs: &[Pair]) -> Result<BudgetConfig, SettingsError> {
    let mut config = BudgetConfig::new();
    read_each(pairs, |key, text| {
        config = match key {
            "ratio" => config.ratio(share(text, 0.0, 100.0, "up to 10000%")?),
            "window" => config.window(duration(text)?),
            "min_calls" => config.min_calls(grammar::count(text)?),
            _ => return Err(grammar::unknown_key(key, BUDGET_KEYS)),
        };
        Ok(())
    })?;
    Ok(config)
}

pub(super) fn limiter(pairs: &[Pair]) -> Result<LimiterConfig, SettingsError> {
    let mut config = LimiterConfig::new();
    read_each(pairs, |key, text| {
        config = match key {
            "concurrency" => range(text).map(|(min, max)| config.adaptive(min, max))?,
            "rate" => rates::read(text, rates::Counts::Requests)?
                .into_iter()
                .fold(config, |config, (attempts, per)| config.rate(attempts, per)),
            "burst" => config.burst(count(text, u32::MAX)?),
            "cost_rate" => rates::read(text, rates::Counts::Costs)?
                .into_iter()
                .fold(config, |config, (cost, per)| config.cost_rate(cost, per)),
            "queue_timeout" => config.queue_timeout(grammar::duration(text)?),
            "max_queue" => config.max_queue(grammar::count(text)? as usize),
            "max_keys" => config.max_keys(count(text, u32::MAX)? as usize),
            "adaptive" => {
                return Err("in a file, write the range as `concurrency = \"1..200\"`".to_owned());
            }
            _ => return Err(grammar::unknown_key(key, LIMITER_KEYS)),
        };
        Ok(())
    })?;
    let has = |key| pairs.iter().any(|pair| pair.key == key);
    if has("burst") && !has("rate") {
        return Err(refuse_key(
            pairs,
            "burst",
            "it only applies to `rate`; add one, such as `rate = \"10/s\"`",
        ));
    }
    Ok(config)
}

/// `8`, or `1..200` with both ends included.
fn range(text: &str) -> Result<(usize, usize), String> {
    let (min, max) = text.split_once("..").unwrap_or((text, text));
    let end = |text: &str| count(text, u32::MAX).ok().map(|end| end as usize);
    end(min)
        .zip(end(max.strip_prefix('=').unwrap_or(max)))
        .filter(|(min, max)| min <= max)
        .ok_or_else(|| {
            "write a whole number from 1, such as 8, or a range to adapt within, such as \"1..200\""
                .to_owned()
        })
}

fn count(text: &str, most: u32) -> Result<u32, String> {
    let count = grammar::count(text)
        .ok()
        .filter(|count| (1..=most).contains(count));
    count.ok_or_else(|| format!("write a whole number from 1 to {most}"))
}

fn share(text: &str, least: f64, most: f64, range: &str) -> Result<f64, String> {
    Some(grammar::share(text)?)
        .filter(|share| (least..=most).contains(share))
        .ok_or(format!("write a share {range}"))
}

macro_rules! deserialize_with {
    ($($config:ty => $read:path),*) => {$(
        /// From a table with the keys of the builder, or from a string such as
        /// `"key = value, key = value"`.
        impl<'de> Deserialize<'de> for $config {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Value::deserialize(deserializer)?.pairs().and_then(|pairs| $read(&pairs)).map_err(D::Error::custom)
            }
        }
    )*};
}
deserialize_with!(Policy => Patch::whole_policy, BreakerConfig => breaker, BudgetConfig => budget, LimiterConfig => limiter);
