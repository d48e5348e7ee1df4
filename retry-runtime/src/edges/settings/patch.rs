use std::str::FromStr;
use std::time::Duration;

use super::grammar::{DEFAULT_BASE, Given};
use super::{Pair, SettingsError, check_length, pairs, read_each, refuse_key};
use crate::engine::Policy;
use crate::registry::overrides::{Patch, Pattern};

impl Patch {
    pub(crate) fn for_override(pattern: &Pattern, pairs: &[Pair]) -> Result<Self, SettingsError> {
        let patch = Self::read(pairs, None)?;
        if patch.0.deadline.is_some() {
            let fix = "a deadline starts with the call, and overrides are only read after a failure; \
                       remove it here, and give it through `policy = …`";
            return Err(refuse_key(pairs, "deadline", fix));
        }
        if patch.0.reset_after.is_some() {
            let fix = "this times the first attempt, and overrides are only read after a failure; \
                       remove it here, and give it through `policy = …`";
            return Err(refuse_key(pairs, "reset_after", fix));
        }
        if patch.0.is_forever && pattern.0.ends_with('*') {
            return Err(refuse_key(pairs, "max", "a prefix cannot make calls endless; give the function's exact name"));
        }
        Ok(patch)
    }

    pub(super) fn whole_policy(pairs: &[Pair]) -> Result<Policy, SettingsError> {
        Ok(Self::read(pairs, Some(DEFAULT_BASE))?.apply(Policy::new()))
    }

    fn read(pairs: &[Pair], implied_base: Option<Duration>) -> Result<Self, SettingsError> {
        let mut given = Given::default();
        read_each(pairs, |key, value| given.set(key, value))?;
        match given.conflict(implied_base) {
            Some((key, fix)) => Err(refuse_key(pairs, key, &fix)),
            None => Ok(Self(given)),
        }
    }
}

/// Reads the attribute's grammar, in any letter case, with any quotes or none, and with commas or line breaks between
/// the options. The text may have 4,096 bytes.
impl FromStr for Policy {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        Patch::whole_policy(&pairs(text)?)
    }
}

impl Pattern {
    pub(crate) fn checked(name: &str) -> Result<Self, SettingsError> {
        check_length(name)?;
        let pattern = Self::new(name);
        if pattern.0.is_empty() || pattern.0.strip_suffix('*').unwrap_or(&pattern.0).contains('*') {
            return Err(SettingsError::about(name, "write a function's name, or a prefix with one `*` at its end"));
        }
        Ok(pattern)
    }
}
