use std::error::Error;
use std::fmt;

use crate::engine::error::text::is_control;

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

pub(crate) fn check_length(text: &str) -> Result<(), SettingsError> {
    if text.len() <= LONGEST_TEXT {
        return Ok(());
    }
    Err(SettingsError(format!(
        "the text has {} bytes, and the limit is {LONGEST_TEXT}",
        text.len()
    )))
}
