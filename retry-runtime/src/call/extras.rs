//! What a call carries besides its machine: nothing, a [`Shortcut`], or a whole [`Setup`].

use super::slot::Slot;
use super::{Setup, Site};
use crate::breaker::Pass;
use crate::world;

pub trait Extras {
    fn start(&mut self, site: &'static Site);
    /// Whether the attempt that is about to run needs no asking of the breaker.
    fn is_admitted(&self) -> bool;
    /// Whether a success would change nothing at the breaker.
    fn ignores_success(&self, site: &Site) -> bool;
    /// Makes the setup, if it has been put off.
    fn setup(&mut self, site: &'static Site) -> Option<&mut Setup>;
    fn existing_setup(&self) -> Option<&Setup>;
}

impl Extras for () {
    #[inline(always)]
    fn start(&mut self, _: &'static Site) {}

    #[inline(always)]
    fn is_admitted(&self) -> bool {
        true
    }

    #[inline(always)]
    fn ignores_success(&self, _: &Site) -> bool {
        true
    }

    #[inline(always)]
    fn setup(&mut self, _: &'static Site) -> Option<&mut Setup> {
        None
    }

    #[inline(always)]
    fn existing_setup(&self) -> Option<&Setup> {
        None
    }
}

impl Extras for Setup {
    #[inline(always)]
    fn start(&mut self, site: &'static Site) {
        self.begin(site);
    }

    #[inline(always)]
    fn is_admitted(&self) -> bool {
        self.gate.is_none()
    }

    #[inline(always)]
    fn ignores_success(&self, _: &Site) -> bool {
        self.gate.is_none()
    }

    #[inline(always)]
    fn setup(&mut self, _: &'static Site) -> Option<&mut Setup> {
        Some(self)
    }

    #[inline(always)]
    fn existing_setup(&self) -> Option<&Setup> {
        Some(self)
    }
}

/// For a function whose only extras are a named breaker, a named budget and a fallback. While they are healthy, a
/// pass is all the state that it needs; anything else makes the `Setup` that it would have had.
#[derive(Default)]
pub struct Shortcut {
    pass: Pass,
    setup: Slot<Setup>,
}

impl Shortcut {
    #[inline(always)]
    pub fn new() -> Self {
        Self::default()
    }

    #[inline(always)]
    fn take(&mut self, site: &Site) -> Option<()> {
        let handles = site.known_handles().filter(|_| !world::in_sandbox())?;
        if let Some(breaker) = &handles.breaker {
            self.pass = breaker.pass()?;
        }
        if let Some(budget) = &handles.budget {
            budget.deposit();
        }
        Some(())
    }

    #[cold]
    #[inline(never)]
    fn go_the_long_way(&mut self, site: &'static Site) {
        self.setup.insert(Setup::new()).begin(site);
    }
}

impl Extras for Shortcut {
    #[inline(always)]
    fn start(&mut self, site: &'static Site) {
        if self.take(site).is_none() {
            self.go_the_long_way(site);
        }
    }

    #[inline(always)]
    fn is_admitted(&self) -> bool {
        self.setup.is_none()
    }

    #[inline(always)]
    fn ignores_success(&self, site: &Site) -> bool {
        let breaker = site.known_handles().and_then(|handles| handles.breaker.as_ref());
        self.setup.is_none() && breaker.is_none_or(crate::Breaker::ignores_success)
    }

    fn setup(&mut self, site: &'static Site) -> Option<&mut Setup> {
        Some(self.setup.get_or_insert_with(|| Setup::after_shortcut(site, self.pass)))
    }

    #[inline(always)]
    fn existing_setup(&self) -> Option<&Setup> {
        self.setup.as_ref()
    }
}
