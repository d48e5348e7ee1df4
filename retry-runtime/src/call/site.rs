use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use crate::stats::Counters;
use crate::{Breaker, Budget, Policy, world};

/// What is constant about one annotated function, and what it has looked up by name. It lives in a `static`.
pub struct Site {
    pub(crate) name: &'static str,
    pub(super) policy: Policy,
    pub(super) breaker: Lookup<Breaker>,
    pub(super) budget: Lookup<Budget>,
    pub(crate) counters: OnceLock<Arc<Counters>>,
}

impl Site {
    pub const fn new(name: &'static str, policy: Policy) -> Self {
        Self { name, policy, breaker: Lookup::new(), budget: Lookup::new(), counters: OnceLock::new() }
    }

    pub const fn breaker(mut self, name: &'static str) -> Self {
        self.breaker.name = Some(name);
        self
    }

    pub const fn budget(mut self, name: &'static str) -> Self {
        self.budget.name = Some(name);
        self
    }
}

pub(super) struct Lookup<T> {
    name: Option<&'static str>,
    found: OnceLock<T>,
}

impl<T: Clone> Lookup<T> {
    const fn new() -> Self {
        Self { name: None, found: OnceLock::new() }
    }

    /// A sandbox's handle is never kept, as the next call may be in another sandbox.
    #[inline]
    pub(super) fn get(&'static self, named: fn(&str) -> T) -> Option<Cow<'static, T>> {
        let name = self.name?;
        Some(if world::in_sandbox() {
            Cow::Owned(named(name))
        } else {
            Cow::Borrowed(self.found.get_or_init(|| named(name)))
        })
    }
}
