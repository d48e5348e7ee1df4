//! A file of settings, which reaches the overrides and every kind of guard.

mod configs;
mod rates;
mod value;

use std::collections::BTreeMap;

use serde::de::{Deserialize, Deserializer, Error};

use self::value::Value;
use crate::engine::breaker::Breaker;
use crate::engine::budget::{Budget, BudgetConfig};
use crate::engine::pattern::Pattern;
use crate::extensions::limiter::{Limiter, LimiterConfig};
use crate::extensions::settings::SettingsError;
#[cfg(feature = "catalog")]
use crate::extensions::settings::catalog;
use crate::extensions::settings::override_table::{Patch, Table, grammar};
use crate::extensions::settings::text::{Pair, normal_key};

const SECTIONS: &[&str] = &["overrides", "breakers", "budgets", "limiters"];

/// Overrides and guards by name, read from TOML, JSON, YAML or any other self-describing serde
/// format.
///
/// Everything is checked while it is deserialized and [`apply`](Self::apply) cannot fail, so a file
/// takes effect whole or not at all.
///
/// ```
/// let settings: retry_runtime::Settings = toml::from_str(
///     r#"
///     [overrides]
///     "app::db::*" = { at_most = 1, base = "2s" }
///     "app::mail::send" = "timeout = 30s"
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
    /// Replaces all overrides with these, and configures the guards that are named. Other guards
    /// keep their settings, and all keep their state.
    ///
    /// A breaker's `force = "open"` or `"closed"` holds until settings without it are applied. An
    /// entry that says nothing else leaves that breaker's settings as they are.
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
            breaker.force_from_file(
                self.breakers
                    .get(breaker.name())
                    .and_then(|entry| entry.force),
            );
        }
        for (name, config) in &self.budgets {
            Budget::named(name).configure(*config);
        }
        for (name, config) in &self.limiters {
            Limiter::named(name).configure(*config);
        }
        Table::change(|table| {
            *table = Table::default();
            self.overrides
                .iter()
                .for_each(|(pattern, patch)| table.insert(pattern, *patch));
        });
        #[cfg(feature = "catalog")]
        catalog::warn(self.unmatched());
    }

    /// One error, with the nearest name, for each override or guard that no `#[retry]` or
    /// `retrying!` in the program is known to refer to. [`apply`](Self::apply) logs the same as
    /// warnings, and goes on.
    ///
    /// A name that is written as a literal, or left to its default, is known whether or not it has
    /// been called. One that is computed is known from its first call, and a guard that is
    /// given as a handle is not known at all.
    ///
    /// ```
    /// #[retry_runtime::retry(name = "app::save", breaker = "db")]
    /// fn save() -> Option<()> {
    ///     Some(())
    /// }
    ///
    /// let settings: retry_runtime::Settings = toml::from_str("overrides.'app::safe' = 'at_most = 0'")?;
    /// let message = "`app::safe`: no function is known by this name; the nearest is `app::save`";
    /// assert_eq!(settings.unmatched()[0].to_string(), message);
    /// # Ok::<(), toml::de::Error>(())
    /// ```
    #[cfg(feature = "catalog")]
    #[must_use]
    pub fn unmatched(&self) -> Vec<SettingsError> {
        use catalog::Kind;
        let catalog = catalog::Catalog::read();
        let breakers = self.breakers.keys().map(|name| (Kind::Breaker, name));
        let budgets = self.budgets.keys().map(|name| (Kind::Budget, name));
        let guards = breakers
            .chain(budgets)
            .chain(self.limiters.keys().map(|name| (Kind::Limiter, name)));
        let overrides = self
            .overrides
            .keys()
            .filter_map(|pattern| catalog.check_override(pattern));
        overrides
            .chain(guards.filter_map(|(kind, name)| catalog.check_guard(kind, name)))
            .collect()
    }

    fn read(file: &Value) -> Result<Self, SettingsError> {
        let mut settings = Self::default();
        let plain_name = |name: &str| Ok(name.trim().to_owned());
        for (key, section) in file.entries("`overrides`, `breakers`, `budgets` and `limiters`")? {
            match normal_key(key).as_str() {
                "overrides" => read_section(
                    key,
                    section,
                    &mut settings.overrides,
                    Pattern::checked,
                    Patch::for_override,
                ),
                "breakers" => read_section(
                    key,
                    section,
                    &mut settings.breakers,
                    plain_name,
                    |_, pairs| configs::breaker_entry(pairs),
                ),
                "budgets" => read_section(
                    key,
                    section,
                    &mut settings.budgets,
                    plain_name,
                    |_, pairs| configs::budget(pairs),
                ),
                "limiters" => read_section(
                    key,
                    section,
                    &mut settings.limiters,
                    plain_name,
                    |_, pairs| configs::limiter(pairs),
                ),
                other => Err(SettingsError::about(
                    key,
                    &grammar::unknown_key(other, SECTIONS),
                )),
            }?;
        }
        match settings
            .breakers
            .iter()
            .find(|(name, entry)| name.contains('*') && entry.force.is_some())
        {
            Some((name, _)) => Err(SettingsError::about(
                name,
                "`force` takes no pattern; name each breaker",
            )),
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
    let entries = section.entries(&format!("{section_name} by name"))?;
    for (name, value) in entries.iter().filter(|(_, value)| !value.is_left_out()) {
        let mut read = || {
            let key = read_name(name)?;
            let config = read_config(&key, &value.pairs()?)?;
            into.insert(key, config).map_or(Ok(()), |_| {
                Err(SettingsError::about(
                    name,
                    "this name is given twice; keep one",
                ))
            })
        };
        read().map_err(|error| {
            let whole = value.rest_of_name().map(|rest| format!("{name}{rest}"));
            let hint = whole.map(|whole| {
                format!("; if the name has dots, quote it, as in `[{section_name}.{whole:?}]`")
            });
            let is_bare = matches!(value, Value::Text(text) if !text.contains('='));
            let hint = hint.or_else(|| {
                is_bare
                    .then(|| format!("; settings go under a name, as in `[{section_name}.NAME]`"))
            });
            SettingsError::new(&format!(
                "in {section_name}.{name:?}, {error}{}",
                hint.unwrap_or_default()
            ))
        })?;
    }
    Ok(())
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(&Value::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
