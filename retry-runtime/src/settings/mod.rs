//! Settings that arrive as text while the program runs.

#[cfg(feature = "catalog")]
pub(crate) mod catalog;
#[cfg(feature = "serde")]
mod configs;
#[cfg(feature = "serde")]
mod file;
pub(crate) mod override_table;
pub mod overrides;
mod patch;
#[cfg(feature = "serde")]
mod rates;
mod text;
#[cfg(feature = "serde")]
mod value;

use std::error::Error;
use std::fmt;

#[cfg(feature = "serde")]
pub use file::Settings;
pub(crate) use text::pairs;

use crate::error::text::is_control;
use crate::settings::override_table::grammar;

const LONGEST_TEXT: usize = 4096;

/// A setting was refused. The message gives the key, the value and the fix.
///
/// ```
/// let error = "base = 5M".parse::<retry_runtime::Policy>().unwrap_err();
/// assert_eq!(error.to_string(), r#"`base = 5M`: `M` means months, and `m` minutes; write "5m""#);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingsError(String);

impl SettingsError {
    pub(crate) fn about(subject: &str, fix: &str) -> Self {
        Self::new(&format!("`{subject}`: {fix}"))
    }

    pub(crate) fn new(message: &str) -> Self {
        Self(message.replace(is_control, " "))
    }
}

impl fmt::Display for SettingsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for SettingsError {}

fn check_length(text: &str) -> Result<(), SettingsError> {
    if text.len() <= LONGEST_TEXT {
        return Ok(());
    }
    Err(SettingsError(format!("the text has {} bytes, and the limit is {LONGEST_TEXT}", text.len())))
}

/// One `key = value`, from a policy's text or from a table in a file.
pub(crate) struct Pair {
    key: String,
    value: String,
}

impl Pair {
    fn new(key: &str, value: &str) -> Self {
        Self { key: normal_key(key), value: text::unquote(value).to_owned() }
    }

    fn refuse(&self, fix: &str) -> SettingsError {
        SettingsError::about(&format!("{} = {}", self.key, self.value), fix)
    }
}

fn normal_key(key: &str) -> String {
    text::unquote(key).to_lowercase().replace('-', "_")
}

/// Hands each pair to `set`, whose error is the fix, and refuses a key that comes twice.
fn read_each(pairs: &[Pair], mut set: impl FnMut(&str, &str) -> Result<(), String>) -> Result<(), SettingsError> {
    for (index, pair) in pairs.iter().enumerate() {
        if pairs[..index].iter().any(|earlier| earlier.key == pair.key) {
            return Err(pair.refuse("this key is given twice; keep one"));
        }
        set(&pair.key, &pair.value).map_err(|fix| pair.refuse(&fix))?;
    }
    Ok(())
}

/// Refuses the pair with this key, for a fault that only shows once all pairs are read.
fn refuse_key(pairs: &[Pair], key: &str, fix: &str) -> SettingsError {
    pairs.iter().find(|pair| pair.key == key).map_or_else(|| SettingsError::about(key, fix), |pair| pair.refuse(fix))
}
