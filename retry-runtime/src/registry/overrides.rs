use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Registry;
use crate::classify::text::first_bytes;
use crate::engine::{Backoff, Jitter, Policy};
use crate::events::sinks::Function;
use crate::platform::sync::lock;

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

#[derive(Default)]
pub(crate) struct Overrides(Mutex<Table>);

/// Prefixes are kept without their `*`.
#[derive(Default)]
struct Table {
    names: Sorted,
    prefixes: Sorted,
}

/// Overrides are few and seldom change, and a tree would add to every user's build time.
type Sorted = Vec<(String, Box<Patch>)>;

/// Where the key is, or else where it belongs.
fn search(entries: &Sorted, key: &str) -> Result<usize, usize> {
    entries.binary_search_by(|(known, _)| known.as_str().cmp(key))
}

impl Table {
    fn place<'a>(&mut self, pattern: &'a Pattern) -> (&mut Sorted, &'a str) {
        pattern.0.strip_suffix('*').map_or((&mut self.names, &pattern.0), |prefix| (&mut self.prefixes, prefix))
    }

    fn insert(&mut self, pattern: &Pattern, patch: Patch) {
        HAS_TIMEOUTS.fetch_or(patch.timeout.is_some(), Relaxed);
        let (entries, key) = self.place(pattern);
        match search(entries, key) {
            Ok(at) => *entries[at].1 = patch,
            Err(at) => entries.insert(at, (key.to_owned(), Box::new(patch))),
        }
    }

    /// No prefix that is longer than what a name shares with its neighbour in the table can match, so this visits few.
    fn longest_prefix(&self, mut name: &str) -> Option<Patch> {
        loop {
            let at = search(&self.prefixes, name).map_or_else(|after| after.checked_sub(1), Some)?;
            let (before, patch) = &self.prefixes[at];
            if name.starts_with(before.as_str()) {
                return Some(**patch);
            }
            name = first_bytes(name, before.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count());
        }
    }
}

impl Overrides {
    pub(crate) fn set(&self, pattern: &Pattern, patch: Patch) {
        lock(&self.0).insert(pattern, patch);
    }

    pub(crate) fn remove(&self, pattern: &Pattern) -> bool {
        let mut table = lock(&self.0);
        let (entries, key) = table.place(pattern);
        search(entries, key).map(|at| entries.remove(at)).is_ok()
    }

    /// In one step, so that no call finds the table half filled.
    pub(crate) fn replace<'a>(&self, all: impl IntoIterator<Item = (&'a Pattern, &'a Patch)>) {
        let mut table = Table::default();
        all.into_iter().for_each(|(pattern, patch)| table.insert(pattern, *patch));
        *lock(&self.0) = table;
    }

    /// With whether it is for this very name.
    fn find(&self, function: &str) -> Option<(Patch, bool)> {
        let table = lock(&self.0);
        let exact = search(&table.names, function).ok().map(|at| (*table.names[at].1, true));
        exact.or_else(|| Some((table.longest_prefix(function)?, false)))
    }

    pub(crate) fn apply(&self, function: &str, policy: Policy) -> Policy {
        let Some((patch, is_exact)) = self.find(function) else { return policy };
        match patch.apply(policy) {
            patched if is_exact => patched,
            // Its author may have written `max = 0` because it is unsafe to repeat.
            patched if policy.max == 0 => patched.max(0),
            patched if !policy.is_forever() => patched,
            // A switch for many functions must not end a loop that nothing would restart, so it slows it down.
            off if off.max == 0 => off.slowed().forever(),
            patched => patched.forever(),
        }
    }
}

#[inline]
pub(crate) fn timeout_of(function: &'static Function) -> Option<Duration> {
    HAS_TIMEOUTS
        .load(Relaxed)
        .then(|| Registry::with(|registry| registry.overrides.find(function.name()))?.0.timeout)?
}
