//! What is constant about one annotated function. It lives in `static`s.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::engine::Policy;
use crate::events::sinks::Function;
use crate::platform;

pub struct Site {
    pub(crate) function: Function,
    pub(super) policy: Policy,
}

impl Site {
    pub const fn new(name: &'static str, policy: Policy) -> Self {
        Self { function: Function { name, counters: OnceLock::new() }, policy }
    }
}

/// A guard that a function names with a literal, and the process's handle once a call has looked it up.
pub struct NamedGuard<Guard> {
    name: &'static str,
    look_up: fn(&str) -> Guard,
    handle: OnceLock<Guard>,
}

impl<Guard: Clone> NamedGuard<Guard> {
    pub const fn new(name: &'static str, look_up: fn(&str) -> Guard) -> Self {
        Self { name, look_up, handle: OnceLock::new() }
    }

    /// A sandbox's handle is never kept, as the next call may be in another sandbox.
    #[inline(always)]
    pub fn get(&'static self) -> Cow<'static, Guard> {
        if platform::in_sandbox() {
            return Cow::Owned((self.look_up)(self.name));
        }
        Cow::Borrowed(self.handle.get_or_init(|| (self.look_up)(self.name)))
    }
}
