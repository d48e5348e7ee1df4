//! One call of an annotated function, as the generated loop drives it.
//!
//! This file is the part that is inlined into every function. A first-try success only finds that it has no
//! [`Machine`]. Everything else is one cold call with few arguments, since the optimizer would hoist the set-up of a
//! larger one out of the loop and into the path of every success.

// Public only to generated code.
#![allow(missing_docs, missing_debug_implementations)]

mod blocking;
mod extras;
mod machine;
pub(crate) mod nesting;
mod setup;
mod site;
mod slot;
mod wrappers;

use std::pin::Pin;
use std::sync::OnceLock;
use std::task::{Context, Poll};
use std::time::Duration;

pub use blocking::call_blocking;
use extras::Extras;
pub use extras::Shortcut;
use machine::Machine;
pub use setup::Setup;
pub use site::Site;
use slot::Slot;

use crate::__private::{Filter, Report};
#[cfg(feature = "chaos")]
use crate::__private::{Makers, Strike};
use crate::world::clock::sooner;
use crate::world::switches;
use crate::{Attempt, CircuitOpen, RetryInfo};

/// The site comes with each question, as a constant that costs nothing until a cold call needs it.
pub struct Call<X> {
    machine: Slot<Machine>,
    extras: X,
}

impl<X: Extras> Call<X> {
    #[inline(always)]
    pub fn new(extras: X) -> Self {
        Self { machine: Slot::default(), extras }
    }

    /// Apart from `new`, so that the call is set up where it stays instead of being copied there.
    #[inline(always)]
    pub fn begin(&mut self, site: &'static Site) {
        if switches::any_on() {
            self.start_machine_if_watched(site);
        }
        self.extras.start(site);
    }

    #[cold]
    #[inline(never)]
    fn start_machine_if_watched(&mut self, site: &'static Site) {
        if switches::watched() {
            *self.machine = Some(Machine::new(site));
        }
    }

    /// Hands the call to its machine. If `step` says that the call is over, the machine is dropped.
    #[cold]
    #[inline(never)]
    fn advance(&mut self, site: &'static Site, step: impl FnOnce(&mut Machine, Option<&mut Setup>) -> bool) -> bool {
        let is_over = step(self.machine.get_or_insert_with(|| Machine::new(site)), self.extras.setup(site));
        if is_over {
            *self.machine = None;
        }
        is_over
    }

    /// Asks the breaker to admit the next attempt. A refusal ends the call.
    #[inline(always)]
    pub fn refusal(&mut self, site: &'static Site) -> Option<CircuitOpen> {
        if self.extras.is_admitted() { None } else { self.ask_breaker(site) }
    }

    #[inline(never)]
    fn ask_breaker(&mut self, site: &'static Site) -> Option<CircuitOpen> {
        let is_first = self.attempt_number() == 1;
        let open = self.extras.setup(site)?.admit(is_first).err()?;
        self.advance(site, Machine::refused);
        Some(open)
    }

    #[inline(always)]
    pub fn succeeded(&mut self, site: &'static Site) {
        if self.machine.is_some() || !self.extras.ignores_success(site) {
            self.record_success(site);
            self.machine.note_empty();
        }
    }

    #[cold]
    #[inline(never)]
    fn record_success(&mut self, site: &'static Site) {
        let mut setup = self.extras.setup(site);
        if let Some(Setup { gate: Some(gate), .. }) = setup.as_deref_mut() {
            gate.record(false);
        }
        if let Some(mut machine) = self.machine.take() {
            machine.succeeded(setup.as_deref());
        }
    }

    /// Takes an attempt's error. Returns whether the call is over.
    #[inline(always)]
    pub fn failed<'a>(&mut self, site: &'static Site, report: impl FnOnce() -> Report<'a>, filter: Filter) -> bool {
        let is_over = self.advance(site, move |machine, setup| machine.failed(setup, &report(), filter));
        if is_over {
            self.machine.note_empty();
        }
        is_over
    }

    /// Takes note of a value that `until` rejected. Returns whether the call is over.
    #[inline(always)]
    pub fn unsatisfied(&mut self, site: &'static Site) -> bool {
        self.advance(site, Machine::unsatisfied)
    }

    /// Whether the call ended in a way that `fallback` covers.
    #[inline]
    pub fn gave_up(&self) -> bool {
        self.extras.existing_setup().is_some_and(|setup| setup.gave_up)
    }

    #[inline]
    pub fn info(&self) -> RetryInfo {
        self.machine.as_ref().map_or(RetryInfo { attempt: 1, wait: Duration::ZERO }, Machine::retry_info)
    }

    #[inline]
    pub fn attempt<'call>(&self, key: &'call OnceLock<String>) -> Attempt<'call> {
        let own_deadline = self.extras.existing_setup().and_then(|setup| setup.deadline);
        Attempt { number: self.attempt_number(), deadline: sooner(own_deadline, nesting::enclosing().deadline), key }
    }

    fn attempt_number(&self) -> u32 {
        self.machine.as_ref().map_or(1, Machine::attempt_number)
    }

    #[cold]
    #[inline(never)]
    pub fn wait_blocking(&mut self) {
        if let Some(machine) = &mut *self.machine {
            machine.wait_blocking();
        }
    }

    #[inline(always)]
    pub fn wait(&mut self) -> Wait<'_> {
        Wait(&mut self.machine)
    }

    /// Draws the faults of the next attempt, given the ways in which the function's error can be made.
    #[cfg(feature = "chaos")]
    #[inline]
    pub fn draw_faults<R>(&mut self, site: &'static Site, makers: Makers<R>) -> Strike<R> {
        let strike = makers.draw(site.name);
        if strike.is_armed() || self.machine.is_some() {
            self.machine.get_or_insert_with(|| Machine::new(site)).injected = strike.is_armed();
        }
        strike
    }
}

pub struct Wait<'a>(&'a mut Option<Machine>);

impl Future for Wait<'_> {
    type Output = ();

    #[cold]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().map_or(Poll::Ready(()), |machine| machine.poll_wait(cx))
    }
}
