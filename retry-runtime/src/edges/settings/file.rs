use std::collections::BTreeMap;

use serde::de::{Deserialize, Deserializer, Error};

use super::value::Value;
use super::{Pair, SettingsError, configs, grammar, normal_key};
use crate::guards::breaker::Breaker;
use crate::guards::budget::{Budget, BudgetConfig};
use crate::guards::limiter::{Limiter, LimiterConfig};
use crate::platform::sync::lock;
use crate::registry::Registry;
use crate::registry::overrides::{Patch, Pattern};

const SECTIONS: &[&str] = &["overrides", "breakers", "budgets", "limiters"];

/// Overrides and guards by name, read from TOML, JSON, YAML or any other self-describing serde format.
///
/// Everything is checked while it is deserialized and [`apply`](Self::apply) cannot fail, so a file takes effect
/// whole or not at all.
///
/// ```
/// let settings: retry_runtime::Settings = toml::from_str(
///     r#"
///     [overrides]
///     "app::db::*" = { max = 1, base = "2s" }
///     "app::mail::send" = "max = 0"
///
///     [breakers.db]
///     failure_rate = "50%"
///     cooldown = "10s"
///
///     [budgets.db]
///     ratio = 0.1
///
///     [limiters.api]
///     rate = "500/m"
///     "#,
/// )?;
/// settings.apply();
/// # Ok::<(), toml::de::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Settings {
    overrides: BTreeMap<Pattern, Patch>,
    breakers: BTreeMap<String, configs::BreakerEntry>,
    budgets: BTreeMap<String, BudgetConfig>,
    limiters: BTreeMap<String, LimiterConfig>,
}

impl Settings {
    /// Replaces all overrides with these, and configures the guards that are named. Other guards keep their
    /// settings, and all keep their state.
    ///
    /// A breaker's `force = "open"` or `"closed"` holds until settings without it are applied. An entry that says
    /// nothing else leaves that breaker's settings as they are.
    ///
    /// ```
    /// # use retry_runtime::{Settings, overrides};
    /// overrides::set("*", "max = 0")?;
    /// Settings::default().apply();
    /// assert!(!overrides::remove("*"));
    /// # Ok::<(), retry_runtime::SettingsError>(())
    /// ```
    pub fn apply(&self) {
        for (name, entry) in &self.breakers {
            let breaker = Breaker::named(name);
            entry.config.map(|config| breaker.configure(config));
        }
        for breaker in Breaker::all() {
            breaker.force_from_file(self.breakers.get(breaker.name()).and_then(|entry| entry.force));
        }
        for (name, config) in &self.budgets {
            Budget::named(name).configure(*config);
        }
        for (name, config) in &self.limiters {
            Limiter::named(name).configure(*config);
        }
        Registry::with(|registry| lock(&registry.overrides.0).clone_from(&self.overrides));
    }

    fn read(file: &Value) -> Result<Self, SettingsError> {
        let mut settings = Self::default();
        let plain_name = |name: &str| Ok(name.trim().to_owned());
        for (key, section) in file.entries("`overrides`, `breakers`, `budgets` and `limiters`")? {
            match normal_key(key).as_str() {
                "overrides" => {
                    read_section(key, section, &mut settings.overrides, Pattern::checked, Patch::for_override)
                }
                "breakers" => read_section(key, section, &mut settings.breakers, plain_name, |_, pairs| {
                    configs::breaker_entry(pairs)
                }),
                "budgets" => {
                    read_section(key, section, &mut settings.budgets, plain_name, |_, pairs| configs::budget(pairs))
                }
                "limiters" => {
                    read_section(key, section, &mut settings.limiters, plain_name, |_, pairs| configs::limiter(pairs))
                }
                other => Err(SettingsError::about(key, &grammar::unknown_key(other, SECTIONS))),
            }?;
        }
        match settings.breakers.iter().find(|(name, entry)| name.contains('*') && entry.force.is_some()) {
            Some((name, _)) => Err(SettingsError::about(name, "`force` takes no pattern; name each breaker")),
            None => Ok(settings),
        }
    }
}

fn read_section<Name: Ord, Config>(
    section_name: &str,
    section: &Value,
    into: &mut BTreeMap<Name, Config>,
    read_name: impl Fn(&str) -> Result<Name, SettingsError>,
    read_config: impl Fn(&Name, &[Pair]) -> Result<Config, SettingsError>,
) -> Result<(), SettingsError> {
    for (name, value) in section.entries(&format!("{section_name} by name"))? {
        let mut read = || {
            let key = read_name(name)?;
            let config = read_config(&key, &value.pairs()?)?;
            into.insert(key, config)
                .map_or(Ok(()), |_| Err(SettingsError::about(name, "this name is given twice; keep one")))
        };
        read().map_err(|error| SettingsError(format!("in {section_name}.{name:?}, {error}")))?;
    }
    Ok(())
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(&Value::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
