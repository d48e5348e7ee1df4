//! The overrides that are in force.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::error::text::first_bytes;
use crate::observe::Function;
use crate::policy::{Backoff, Jitter, Policy};
use crate::sync::ReadMostly;
use crate::time::per_sandbox;

/// `00:00:30` or `PT10S`.
#[cfg(feature = "serde")]
fn clock_or_iso_duration(text: &str) -> Option<Duration> {
    let span: jiff::Span =
        Some(text).filter(|text| text.starts_with(['P', 'p']) || text.contains(':'))?.parse().ok()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

#[cfg(not(feature = "serde"))]
fn clock_or_iso_duration(_: &str) -> Option<Duration> {
    None
}

/// The macro's own reader of values.
pub(crate) mod grammar {
    retry_macros::value_grammar!();
}

/// Whether any override has ever held a `timeout`. Until then, an attempt does not look for one.
static HAS_TIMEOUTS: AtomicBool = AtomicBool::new(false);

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
        lay_over!(max, attempts, base, cap, backoff, factor, jitter, deadline, max_hint, reset_after);
        let policy = if self.policy.is_forever { policy.forever() } else { policy };
        self.at_most.filter(|most| policy.is_forever() || *most < policy.max).map_or(policy, |most| policy.max(most))
    }
}

/// A function's name, or a prefix followed by `*`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pattern(pub(crate) String);

impl Pattern {
    pub(crate) fn new(name: &str) -> Self {
        Self(name.trim().to_owned())
    }

    /// `None` unless it matches. A longer prefix gives more, and the name itself most.
    #[cfg(any(feature = "catalog", feature = "chaos"))]
    pub(crate) fn specificity(&self, function: &str) -> Option<usize> {
        match self.0.strip_suffix('*') {
            Some(prefix) => function.starts_with(prefix).then_some(prefix.len()),
            None => (self.0 == function).then_some(usize::MAX),
        }
    }
}

static OVERRIDES: ReadMostly<Table> = ReadMostly::new(Table { names: BTreeMap::new(), prefixes: BTreeMap::new() });

/// Prefixes are kept without their `*`.
#[derive(Clone, Default)]
pub(super) struct Table {
    names: BTreeMap<String, Patch>,
    prefixes: BTreeMap<String, Patch>,
}

impl Table {
    /// In one step, so that no call finds the table half changed.
    pub(super) fn change<R>(edit: impl FnOnce(&mut Self) -> R) -> R {
        per_sandbox(&OVERRIDES, |table| table.change(edit))
    }

    fn place<'a>(&mut self, pattern: &'a Pattern) -> (&mut BTreeMap<String, Patch>, &'a str) {
        pattern.0.strip_suffix('*').map_or((&mut self.names, &pattern.0), |prefix| (&mut self.prefixes, prefix))
    }

    pub(super) fn insert(&mut self, pattern: &Pattern, patch: Patch) {
        HAS_TIMEOUTS.fetch_or(patch.timeout.is_some(), Relaxed);
        let (entries, key) = self.place(pattern);
        entries.insert(key.to_owned(), patch);
    }

    pub(super) fn remove(&mut self, pattern: &Pattern) -> bool {
        let (entries, key) = self.place(pattern);
        entries.remove(key).is_some()
    }

    /// No prefix that is longer than what a name shares with its neighbour in the table can match, so this visits few.
    fn longest_prefix(&self, mut name: &str) -> Option<Patch> {
        loop {
            let (before, patch) = self.prefixes.range::<str, _>((Unbounded, Included(name))).next_back()?;
            if name.starts_with(before.as_str()) {
                return Some(*patch);
            }
            name = first_bytes(name, before.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count());
        }
    }
}

/// With whether it is for this very name.
fn find(function: &str) -> Option<(Patch, bool)> {
    let find = |table: &Table| match table.names.get(function) {
        Some(exact) => Some((*exact, true)),
        None => Some((table.longest_prefix(function)?, false)),
    };
    per_sandbox(&OVERRIDES, |table| table.read(find))
}

pub(crate) fn policy_of(function: &'static Function, written: Policy) -> Policy {
    let Some((patch, is_exact)) = find(function.name()) else { return written };
    match patch.apply(written) {
        patched if is_exact => patched,
        // Its author may have written `max = 0` because it is unsafe to repeat.
        patched if written.max == 0 => patched.max(0),
        patched if !written.is_forever() => patched,
        // A switch for many functions must not end a loop that nothing would restart, so it slows it down.
        off if off.max == 0 => off.slowed().forever(),
        patched => patched.forever(),
    }
}

#[inline]
pub(crate) fn timeout_of(function: &'static Function) -> Option<Duration> {
    HAS_TIMEOUTS.load(Relaxed).then(|| find(function.name())?.0.timeout)?
}
