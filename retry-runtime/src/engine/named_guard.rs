//! Finds the guard that a function names, once.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::borrow::Cow;
use std::sync::OnceLock;

use super::time::simulation;

/// The name of a breaker, a budget or a limiter, with its handle once a call has looked that up.
pub struct NamedGuard<Handle> {
    name: &'static str,
    look_up: fn(&'static str) -> Handle,
    handle: OnceLock<Handle>,
}

impl<Handle: Clone> NamedGuard<Handle> {
    pub const fn new(name: &'static str, look_up: fn(&'static str) -> Handle) -> Self {
        Self {
            name,
            look_up,
            handle: const { OnceLock::new() },
        }
    }

    /// The handle is borrowed, so that a call writes to no shared count of references. That of a
    /// simulation is never kept, since the next call may be in another simulation.
    #[inline(always)]
    pub fn get(&'static self) -> Cow<'static, Handle> {
        let by_name = || (self.look_up)(self.name);
        if simulation::is_entered() {
            Cow::Owned(by_name())
        } else {
            Cow::Borrowed(self.handle.get_or_init(by_name))
        }
    }

    /// The same as a plain reference. A simulation's handle is put in `spare`.
    #[inline(always)]
    pub fn borrow<'a>(&'static self, spare: &'a mut Option<Handle>) -> &'a Handle {
        match self.get() {
            Cow::Borrowed(handle) => handle,
            Cow::Owned(handle) => spare.insert(handle),
        }
    }
}
