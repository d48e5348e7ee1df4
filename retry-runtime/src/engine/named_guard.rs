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
        if simulation::is_entered() {
            Cow::Owned((self.look_up)(self.name))
        } else {
            Cow::Borrowed(self.of_process())
        }
    }

    /// The same as a plain reference. A simulation's handle is put in the `room`.
    #[inline(always)]
    pub fn borrow<'a>(&'static self, room: &'a mut Room<Handle>) -> &'a Handle {
        match room.0.first_mut().filter(|_| simulation::is_entered()) {
            Some(place) => place.insert((self.look_up)(self.name)),
            None => self.of_process(),
        }
    }

    #[inline(always)]
    fn of_process(&'static self) -> &'static Handle {
        self.handle.get_or_init(|| (self.look_up)(self.name))
    }
}

/// Room for the handle of a simulation. A build that has no simulations spares its futures that.
pub struct Room<Handle>([Option<Handle>; simulation::ARE_BUILT as usize]);

impl<Handle> Room<Handle> {
    pub const EMPTY: Self = Self([const { None }; simulation::ARE_BUILT as usize]);
}
