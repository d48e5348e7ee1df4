//! One call of an annotated function, as the generated loop drives it.
//!
//! This file is the part that is inlined into every function. It keeps a first-try success to a few instructions, and
//! hands everything else to the [`Machine`].

// Public only to generated code.
#![allow(missing_docs, missing_debug_implementations)]

mod machine;
pub(crate) mod nesting;
mod setup;
mod site;
mod wrappers;

use std::pin::Pin;
use std::sync::OnceLock;
use std::task::{Context, Poll};

use machine::Machine;
use setup::Extras;
pub use setup::Setup;
pub use site::Site;

use crate::__private::{Filter, Report};
use crate::world::clock::sooner;
use crate::{Attempt, CircuitOpen, RetryInfo};

pub struct Call<X> {
    machine: Machine,
    extras: X,
}

impl<X: Extras> Call<X> {
    #[inline(always)]
    pub fn begin(site: &'static Site, mut extras: X) -> Self {
        let machine = Machine::begin(site);
        if let Some(setup) = extras.setup() {
            setup.start(site);
        }
        Self { machine, extras }
    }

    #[inline(always)]
    pub fn succeeded(&mut self) {
        if let Some(gate) = self.extras.setup().and_then(|setup| setup.gate.as_mut()) {
            gate.record(false);
        }
        if self.machine.has_end_to_report() {
            self.machine.succeeded(self.extras.setup());
        }
    }

    /// Takes an attempt's error. Returns whether the call is over.
    #[inline(always)]
    pub fn failed(&mut self, report: Report<'_>, filter: Filter) -> bool {
        self.machine.failed(self.extras.setup(), &report, filter)
    }

    /// Takes note of a value that `until` rejected. Returns whether the call is over.
    #[inline(always)]
    pub fn unsatisfied(&mut self) -> bool {
        self.machine.unsatisfied(self.extras.setup())
    }

    /// Whether the call ended in a way that `fallback` covers.
    #[inline]
    pub fn gave_up(&self) -> bool {
        self.machine.gave_up
    }

    #[inline]
    pub fn info(&self) -> RetryInfo {
        self.machine.retry_info()
    }

    #[inline]
    pub fn attempt<'call>(&mut self, key: &'call OnceLock<String>) -> Attempt<'call> {
        let deadline = sooner(self.extras.setup().and_then(|setup| setup.deadline), nesting::enclosing().deadline);
        Attempt { number: self.machine.attempt_number(), deadline, key }
    }

    #[inline(always)]
    pub fn wait_blocking(&mut self) {
        self.machine.wait_blocking();
    }

    #[inline(always)]
    pub fn wait(&mut self) -> Wait<'_> {
        Wait(&mut self.machine)
    }

    /// Draws the faults of the next attempt, given the ways in which the function's error can be made.
    #[cfg(feature = "chaos")]
    #[inline]
    pub fn draw_faults<R>(&mut self, makers: crate::__private::Makers<R>) -> crate::__private::Strike<R> {
        let strike = makers.draw(self.machine.site.name);
        self.machine.injected = strike.is_armed();
        strike
    }
}

impl Call<Setup> {
    /// Asks the breaker to admit the next attempt. A refusal ends the call.
    #[inline(always)]
    pub fn refusal(&mut self) -> Option<CircuitOpen> {
        if let Err(open) = self.extras.gate.as_mut()?.admit() {
            self.machine.refused(&self.extras);
            return Some(open);
        }
        if self.machine.attempt_number() == 1 {
            self.extras.count_call();
        }
        None
    }
}

pub struct Wait<'a>(&'a mut Machine);

impl Future for Wait<'_> {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll_wait(cx)
    }
}
