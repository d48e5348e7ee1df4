use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::engine::{Backoff, Jitter, Policy};
use crate::platform::sync::lock;

/// The macro's own reader of values.
pub(crate) mod grammar {
    retry_macros::value_grammar!();
}

/// The specificity of a name that is no prefix.
const EXACT: usize = usize::MAX;

/// Some policy options, to lay over a policy.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patch(pub(crate) grammar::Given);

impl Patch {
    pub(crate) fn apply(&self, mut policy: Policy) -> Policy {
        macro_rules! lay_over {
            ($($option:ident),*) => {
                let grammar::Given { is_forever: _, $($option),* } = self.0;
                $(policy = $option.map_or(policy, |value| policy.$option(value));)*
            };
        }
        lay_over!(max, attempts, base, cap, backoff, factor, jitter, deadline, max_hint, reset_after);
        if self.0.is_forever { policy.forever() } else { policy }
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
            None => (self.0 == function).then_some(EXACT),
        }
    }
}

#[derive(Default)]
pub(crate) struct Overrides(pub(crate) Mutex<BTreeMap<Pattern, Patch>>);

impl Overrides {
    pub(crate) fn apply(&self, function: &str, policy: Policy) -> Policy {
        let overrides = lock(&self.0);
        let matches = overrides.iter().filter_map(|(pattern, patch)| Some((pattern.specificity(function)?, patch)));
        let Some((specificity, patch)) = matches.max_by_key(|(specificity, _)| *specificity) else { return policy };
        match patch.apply(policy) {
            patched if specificity == EXACT || !policy.is_forever() => patched,
            // A switch for many functions must not end a loop that nothing would restart, so it slows it down.
            off if off.max == 0 => off.slowed().forever(),
            patched => patched.forever(),
        }
    }
}
