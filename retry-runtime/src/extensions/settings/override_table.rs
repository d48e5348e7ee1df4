//! The overrides that are in force.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};
use std::time::Duration;

use crate::engine::error::text::first_bytes;
use crate::engine::pattern::Pattern;
use crate::engine::policy::{Backoff, Jitter, Policy};
use crate::engine::policy_patch::{self, PolicyPatch};
use crate::engine::switches::Switch;
use crate::engine::sync::ReadMostly;
use crate::engine::time::simulation::with_table;

/// `00:00:30` or `PT10S`.
#[cfg(feature = "serde")]
fn clock_or_iso_duration(text: &str) -> Option<Duration> {
    let span: jiff::Span = Some(text)
        .filter(|text| text.starts_with(['P', 'p']) || text.contains(':'))?
        .parse()
        .ok()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours())
        .ok()?
        .try_into()
        .ok()
}

#[cfg(not(feature = "serde"))]
fn clock_or_iso_duration(_: &str) -> Option<Duration> {
    None
}

/// The macro's own reader of values.
pub(crate) mod grammar {
    retry_macros::value_grammar!();
}

/// Some options, to lay over a function's own.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patch {
    pub(crate) policy: grammar::Given,
    pub(crate) at_most: Option<u32>,
    pub(crate) timeout: Option<Duration>,
}

impl Patch {
    pub(crate) fn apply(&self, mut policy: Policy) -> Policy {
        macro_rules! lay_over {
            ($($option:ident),*) => {
                let grammar::Given { is_forever: _, $($option),* } = self.policy;
                $(policy = $option.map_or(policy, |value| policy.$option(value));)*
            };
        }
        lay_over!(
            max,
            attempts,
            base,
            cap,
            backoff,
            factor,
            jitter,
            deadline,
            max_hint,
            reset_after
        );
        let policy = if self.policy.is_forever {
            policy.forever()
        } else {
            policy
        };
        self.at_most
            .filter(|most| policy.is_forever() || *most < policy.max)
            .map_or(policy, |most| policy.max(most))
    }
}

static OVERRIDES: ReadMostly<Table> = ReadMostly::new(Table {
    names: BTreeMap::new(),
    prefixes: BTreeMap::new(),
});

/// Prefixes are kept without their `*`.
#[derive(Clone, Default)]
pub(crate) struct Table {
    names: BTreeMap<String, Patch>,
    prefixes: BTreeMap<String, Patch>,
}

impl Table {
    /// In one step, so that no call finds the table half changed.
    pub(crate) fn change<R>(edit: impl FnOnce(&mut Self) -> R) -> R {
        policy_patch::install(&Overrides);
        with_table(&OVERRIDES, |table| table.change(edit))
    }

    fn place<'a>(&mut self, pattern: &'a Pattern) -> (&mut BTreeMap<String, Patch>, &'a str) {
        pattern
            .0
            .strip_suffix('*')
            .map_or((&mut self.names, &pattern.0), |prefix| {
                (&mut self.prefixes, prefix)
            })
    }

    pub(crate) fn insert(&mut self, pattern: &Pattern, patch: Patch) {
        if patch.timeout.is_some() {
            Switch::PatchedTimeouts.set(true);
        }
        let (entries, key) = self.place(pattern);
        entries.insert(key.to_owned(), patch);
    }

    pub(crate) fn remove(&mut self, pattern: &Pattern) -> bool {
        let (entries, key) = self.place(pattern);
        entries.remove(key).is_some()
    }

    /// No prefix that is longer than what a name shares with its neighbour in the table can match,
    /// so this visits few.
    fn longest_prefix(&self, mut name: &str) -> Option<Patch> {
        loop {
            let (before, patch) = self
                .prefixes
                .range::<str, _>((Unbounded, Included(name)))
                .next_back()?;
            if name.starts_with(before.as_str()) {
                return Some(*patch);
            }
            name = first_bytes(
                name,
                before
                    .bytes()
                    .zip(name.bytes())
                    .take_while(|(a, b)| a == b)
                    .count(),
            );
        }
    }
}

/// With whether it is for this very name.
fn find(function: &str) -> Option<(Patch, bool)> {
    let find = |table: &Table| match table.names.get(function) {
        Some(exact) => Some((*exact, true)),
        None => Some((table.longest_prefix(function)?, false)),
    };
    with_table(&OVERRIDES, |table| table.read(find))
}

struct Overrides;

impl PolicyPatch for Overrides {
    fn policy(&self, function: &str, own: Policy) -> Policy {
        let Some((patch, is_exact)) = find(function) else {
            return own;
        };
        match patch.apply(own) {
            patched if is_exact => patched,
            // Its author may have written `max = 0` because it is unsafe to repeat.
            patched if own.max == 0 => patched.max(0),
            patched if !own.is_forever() => patched,
            // A switch for many functions must not end a loop that nothing would restart, so it
            // slows it down.
            off if off.max == 0 => off.slowed().forever(),
            patched => patched.forever(),
        }
    }

    fn timeout(&self, function: &str) -> Option<Duration> {
        find(function)?.0.timeout
    }
}
