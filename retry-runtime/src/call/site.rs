use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use crate::stats::Counters;
use crate::{Breaker, Budget, Policy, world};

/// What is constant about one annotated function, and what it has looked up by name. It lives in a `static`.
pub struct Site {
    pub(crate) name: &'static str,
    pub(super) policy: Policy,
    breaker_name: Option<&'static str>,
    budget_name: Option<&'static str>,
    handles: OnceLock<Handles>,
    pub(crate) counters: OnceLock<Arc<Counters>>,
}

pub(super) struct Handles {
    pub(super) breaker: Option<Breaker>,
    pub(super) budget: Option<Budget>,
}

impl Site {
    pub const fn new(name: &'static str, policy: Policy) -> Self {
        Self {
            name,
            policy,
            breaker_name: None,
            budget_name: None,
            handles: OnceLock::new(),
            counters: OnceLock::new(),
        }
    }

    pub const fn breaker(mut self, name: &'static str) -> Self {
        self.breaker_name = Some(name);
        self
    }

    pub const fn budget(mut self, name: &'static str) -> Self {
        self.budget_name = Some(name);
        self
    }

    /// The process's handles, once a call has looked them up.
    #[inline(always)]
    pub(super) fn known_handles(&self) -> Option<&Handles> {
        self.handles.get()
    }

    /// A sandbox's handles are never kept, as the next call may be in another sandbox.
    pub(super) fn handles(&'static self) -> (Option<Cow<'static, Breaker>>, Option<Cow<'static, Budget>>) {
        let look_up =
            || Handles { breaker: self.breaker_name.map(Breaker::named), budget: self.budget_name.map(Budget::named) };
        if world::in_sandbox() {
            let Handles { breaker, budget } = look_up();
            return (breaker.map(Cow::Owned), budget.map(Cow::Owned));
        }
        self.handles.get_or_init(look_up).borrow()
    }
}

impl Handles {
    pub(super) fn borrow(&self) -> (Option<Cow<'_, Breaker>>, Option<Cow<'_, Budget>>) {
        (self.breaker.as_ref().map(Cow::Borrowed), self.budget.as_ref().map(Cow::Borrowed))
    }
}
