use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::engine::{Backoff, Jitter, Policy};
use crate::platform::sync::lock;

/// The macro's own reader of values.
pub(crate) mod grammar {
    retry_macros::value_grammar!();
}

/// Some policy options, to lay over a policy.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patch(pub(crate) grammar::Given);

impl Patch {
    pub(crate) fn apply(&self, mut policy: Policy) -> Policy {
        macro_rules! lay_over {
            ($($option:ident),*) => {
                let grammar::Given { $($option),* } = self.0;
                $(policy = $option.map_or(policy, |value| policy.$option(value));)*
            };
        }
        lay_over!(max, attempts, base, cap, backoff, factor, jitter, deadline, max_hint);
        policy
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
    pub(crate) fn specificity(&self, function: &str) -> Option<usize> {
        match self.0.strip_suffix('*') {
            Some(prefix) => function.starts_with(prefix).then_some(prefix.len()),
            None => (self.0 == function).then_some(usize::MAX),
        }
    }
}

#[derive(Default)]
pub(crate) struct Overrides(pub(crate) Mutex<BTreeMap<Pattern, Patch>>);

impl Overrides {
    pub(crate) fn apply(&self, function: &str, policy: Policy) -> Policy {
        let overrides = lock(&self.0);
        let matches = overrides.iter().filter_map(|(pattern, patch)| Some((pattern.specificity(function)?, patch)));
        matches.max_by_key(|(specificity, _)| *specificity).map_or(policy, |(_, patch)| patch.apply(policy))
    }
}
