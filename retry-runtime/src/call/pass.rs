//! The short way through a healthy breaker and a budget, for a first attempt that has no call set up around it.

use super::NamedGuard;
use crate::guards::breaker::Breaker;
use crate::guards::budget::Budget;
use crate::platform::switches;

/// The guards of a function that has no other option to set up.
#[derive(Clone, Copy)]
pub struct NamedGuards(pub Option<&'static NamedGuard<Breaker>>, pub Option<&'static NamedGuard<Budget>>);

/// What admitted such an attempt. Unlike a permit it holds nothing, so a panic may drop it.
pub struct Pass {
    breaker: Option<&'static Breaker>,
    pub(super) stamp: u64,
    pub(super) receipt: u64,
}

impl NamedGuards {
    /// `None`, with nothing counted, unless a success would be no news to anyone.
    #[inline(always)]
    pub(crate) fn pass(self) -> Option<Pass> {
        // The deadline of an enclosing attempt decides what a failure tells the breaker.
        if switches::any_on_or_may_have_deadline() {
            return None;
        }
        let mut pass = Pass { breaker: None, stamp: 0, receipt: 0 };
        if let Some(named) = self.0 {
            let breaker = named.if_looked_up()?;
            (pass.breaker, pass.stamp) = (Some(breaker), breaker.stamp_if_admitting()?);
        }
        if let Some(named) = self.1 {
            pass.receipt = named.if_looked_up()?.deposit();
        }
        Some(pass)
    }
}

impl Pass {
    /// Other calls may have failed meanwhile, and a success then ends their run.
    #[inline(always)]
    pub(crate) fn is_success_no_news(&self) -> bool {
        self.breaker.is_none_or(Breaker::ignores_success)
    }
}
