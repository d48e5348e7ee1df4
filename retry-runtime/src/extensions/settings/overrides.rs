//! Changes the count, the waits and the timeout of running functions, by name.
//!
//! A call reads the overrides after each failed attempt, so they cost a success nothing and reach
//! calls in flight. Inside a sandbox, these functions change that sandbox alone.
//!
//! ```
//! use retry_runtime::{overrides, retry};
//!
//! #[retry(name = "app::db::save", max = 5, base = "1ms")]
//! fn save(runs: &mut u32) -> Option<()> {
//!     *runs += 1;
//!     None
//! }
//!
//! overrides::set("app::db::*", "at_most = 0")?;
//! let mut runs = 0;
//! save(&mut runs);
//! assert_eq!(runs, 1);
//! # Ok::<(), retry_runtime::SettingsError>(())
//! ```

use super::error::SettingsError;
use super::override_table::{Patch, Table};
use super::text::pairs;
use crate::engine::pattern::Pattern;

/// Overrides the options in `text` for the function of this name, or for all that match a
/// `prefix*`.
///
/// The text is in the attribute's grammar and may hold `max`, `attempts`, `base`, `cap`, `backoff`,
/// `factor`, `jitter` and `max_hint`. Options that it leaves out keep the attribute's values.
/// Overrides are never combined: a function takes the one for its exact name, or else the one with
/// the longest prefix. So `set("app::migrate", "")` exempts that function from `app::*`.
///
/// It may also hold `at_most = N`, which lowers `max` and never raises it; and
/// `timeout`, which replaces that of a function that has one, from each attempt that starts
/// afterwards.
///
/// With the feature `catalog`, a name that matches no function is logged as a warning.
///
/// Only an exact name may give a retry to a function that has none, say `max = forever`, or end a
/// call that runs for ever. Under a prefix with `max = 0`, such a call goes on, but waits `cap`,
/// with jitter, before each retry.
///
/// # Errors
///
/// The name or the text is wrong, or longer than 4,096 bytes. Nothing changes then.
///
/// ```
/// let error = retry_runtime::overrides::set("app::*", "base = 500").unwrap_err();
/// assert_eq!(error.to_string(), r#"`base = 500`: a duration needs a unit; write "500ms" or "500s""#);
/// ```
pub fn set(name: &str, text: &str) -> Result<(), SettingsError> {
    let pattern = Pattern::checked(name)?;
    let patch = Patch::for_override(&pattern, &pairs(text)?)?;
    Table::change(|table| table.insert(&pattern, patch));
    #[cfg(feature = "catalog")]
    super::catalog::warn(super::catalog::Catalog::read().check_override(&pattern));
    Ok(())
}

/// Removes the override that was set under exactly this name or prefix, and says whether there was
/// one.
///
/// ```
/// # use retry_runtime::overrides;
/// overrides::set("app::*", "max = 0")?;
/// assert!(overrides::remove("app::*"));
/// # Ok::<(), retry_runtime::SettingsError>(())
/// ```
pub fn remove(name: &str) -> bool {
    Table::change(|table| table.remove(&Pattern::new(name)))
}

/// Removes every override.
///
/// ```
/// # use retry_runtime::overrides;
/// overrides::set("*", "max = 0")?;
/// overrides::clear();
/// assert!(!overrides::remove("*"));
/// # Ok::<(), retry_runtime::SettingsError>(())
/// ```
pub fn clear() {
    Table::change(|table| *table = Table::default());
}
