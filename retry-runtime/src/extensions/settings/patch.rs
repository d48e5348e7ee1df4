use std::str::FromStr;
use std::time::Duration;

use super::error::{SettingsError, check_length};
use super::override_table::Patch;
use super::override_table::grammar::{self, DEFAULT_BASE, Given};
use super::text::{Pair, pairs, read_each, refuse_key};
use crate::engine::pattern::Pattern;
use crate::engine::policy::Policy;

const OVERRIDE_KEYS: &[&str] = &[
    "at_most", "max", "attempts", "base", "cap", "backoff", "factor", "jitter", "max_hint",
    "timeout",
];

impl Patch {
    pub(crate) fn for_override(pattern: &Pattern, pairs: &[Pair]) -> Result<Self, SettingsError> {
        let (mut at_most, mut timeout) = (None, None);
        let patch = Self::read(pairs, None, |given, key, text| match key {
            "at_most" => grammar::count(text).map(|most| at_most = Some(most)),
            "timeout" => read_timeout(text).map(|limit| timeout = Some(limit)),
            _ if grammar::POLICY_KEYS.contains(&key) => given.set(key, text),
            _ => Err(grammar::unknown_key(key, OVERRIDE_KEYS)),
        })?;
        if patch.policy.deadline.is_some() {
            let fix = "a deadline starts with the call, before an override is read; remove it \
                       here, and give it through `policy = …`";
            return Err(refuse_key(pairs, "deadline", fix));
        }
        if patch.policy.reset_after.is_some() {
            let fix = "this starts its clock with the call, before an override is read; remove it \
                       here, and give it through `policy = …`";
            return Err(refuse_key(pairs, "reset_after", fix));
        }
        if patch.policy.is_forever && pattern.0.ends_with('*') {
            return Err(refuse_key(
                pairs,
                "max",
                "a prefix cannot make calls endless; give the function's exact name",
            ));
        }
        Ok(Self {
            at_most,
            timeout,
            ..patch
        })
    }

    pub(crate) fn whole_policy(pairs: &[Pair]) -> Result<Policy, SettingsError> {
        Ok(Self::read(pairs, Some(DEFAULT_BASE), Given::set)?.apply(Policy::new()))
    }

    fn read(
        pairs: &[Pair],
        implied_base: Option<Duration>,
        mut set: impl FnMut(&mut Given, &str, &str) -> Result<(), String>,
    ) -> Result<Self, SettingsError> {
        let mut given = Given::default();
        read_each(pairs, |key, value| set(&mut given, key, value))?;
        match given.conflict(implied_base) {
            Some((key, fix)) => Err(refuse_key(pairs, key, &fix)),
            None => Ok(Self {
                policy: given,
                at_most: None,
                timeout: None,
            }),
        }
    }
}

fn read_timeout(text: &str) -> Result<Duration, String> {
    let timeout = Some(grammar::duration(text)?).filter(|timeout| !timeout.is_zero());
    timeout.ok_or_else(|| "a timeout of zero cancels every attempt; write a longer one".to_owned())
}

/// Reads the attribute's grammar, in any letter case, with any quotes or none, and with commas or
/// line breaks between the options. The text may have 4,096 bytes.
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
        if pattern.0.is_empty()
            || pattern
                .0
                .strip_suffix('*')
                .unwrap_or(&pattern.0)
                .contains('*')
        {
            return Err(SettingsError::about(
                name,
                "write a function's name, or a prefix with one `*` at its end",
            ));
        }
        Ok(pattern)
    }
}
