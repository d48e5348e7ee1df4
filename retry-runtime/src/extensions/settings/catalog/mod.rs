//! Checks the names in settings against those that the program's `#[retry]`s refer to.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

pub mod linked;

use std::collections::BTreeSet;

pub(crate) use self::linked::Kind;
use super::error::SettingsError;
use crate::engine::events::{EventRef, Warning};
use crate::engine::pattern::Pattern;
use crate::engine::sync::ByName;

type Names = BTreeSet<(Kind, &'static str)>;

/// In the order of [`Kind`].
const KINDS: &[&str] = &["function", "breaker", "budget", "limiter"];

/// By kind, the names that calls have computed, which the linker cannot know.
static COMPUTED: [ByName<(Kind, &str)>; KINDS.len()] = [const { ByName::new() }; KINDS.len()];

pub(crate) fn note_computed(kind: Kind, name: &'static str) {
    COMPUTED[kind as usize].get_or_create(name, || (kind, name));
}

/// `None` on a platform whose linker gathers no entries. Nothing is reported there.
pub(crate) struct Catalog(Option<Names>);

impl Catalog {
    pub(crate) fn read() -> Self {
        Self(linked::entries().map(|entries| {
            let mut names = Names::from_iter(COMPUTED.iter().flat_map(ByName::all));
            for (function, guards) in entries {
                names.extend(
                    guards
                        .iter()
                        .copied()
                        .chain([(Kind::Function, function.name())]),
                );
            }
            // A site with a computed name has none of its own.
            names.remove(&(Kind::Function, ""));
            names
        }))
    }

    fn names(&self, kind: Kind) -> Option<impl Iterator<Item = &'static str> + Clone> {
        Some(
            self.0
                .as_ref()?
                .iter()
                .filter(move |(known, _)| *known == kind)
                .map(|(_, name)| *name),
        )
    }

    pub(crate) fn check_override(&self, pattern: &Pattern) -> Option<SettingsError> {
        let names = self.names(Kind::Function)?;
        let is_unmatched = names.clone().all(|name| !pattern.matches(name));
        is_unmatched.then(|| unmatched(&pattern.0, "function", names))
    }

    #[cfg(feature = "serde")]
    pub(crate) fn check_guard(&self, kind: Kind, name: &str) -> Option<SettingsError> {
        let (names, what) = (self.names(kind)?, KINDS[kind as usize]);
        names
            .clone()
            .all(|known| known != name)
            .then(|| unmatched(name, what, names))
    }
}

fn unmatched(name: &str, what: &str, known: impl Iterator<Item = &'static str>) -> SettingsError {
    let (text, is_prefix) = name
        .strip_suffix('*')
        .map_or((name, false), |prefix| (prefix, true));
    let last_part = |name: &str| name.rsplit("::").next().map(str::to_owned);
    // The usual slip is in the path, such as a type's name, which a method's default name does not
    // have.
    let distance = |known: &&str| {
        let start: String = known
            .chars()
            .take(if is_prefix {
                text.chars().count()
            } else {
                usize::MAX
            })
            .collect();
        let distance = strsim::osa_distance(&text.to_lowercase(), &start.to_lowercase());
        (
            distance > 1 && last_part(known) != last_part(name),
            distance,
        )
    };
    let nearest = known
        .min_by_key(distance)
        .map(|nearest| format!("; the nearest is `{nearest}`"));
    SettingsError::about(
        name,
        &format!(
            "no {what} is known by this name{}",
            nearest.unwrap_or_default()
        ),
    )
}

pub(crate) fn warn(errors: impl IntoIterator<Item = SettingsError>) {
    for error in errors {
        EventRef::Warning(Warning::Unmatched {
            error: &error.to_string(),
        })
        .publish();
    }
}
