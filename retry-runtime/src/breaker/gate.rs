use std::borrow::Cow;

use super::circuit::Ticket;
use super::keys::Key;
use super::{Breaker, BreakerState, Pass};
use crate::CircuitOpen;
use crate::world::clock;

/// One call's way through a breaker. It holds the ticket of the running attempt, and hands it back if dropped.
pub(crate) struct Gate {
    pub(crate) breaker: Cow<'static, Breaker>,
    key: Option<Key>,
    ticket: Option<Ticket>,
}

impl Gate {
    #[inline]
    pub(crate) fn new(breaker: Cow<'static, Breaker>, key: Option<Key>) -> Self {
        Self { breaker, key, ticket: None }
    }

    pub(crate) fn passed(breaker: Cow<'static, Breaker>, pass: Pass) -> Self {
        Self { breaker, key: None, ticket: Some(pass.ticket()) }
    }

    pub(crate) fn admit(&mut self) -> Result<(), CircuitOpen> {
        if self.key.is_none() {
            self.ticket = self.breaker.pass().map(Pass::ticket);
        }
        if self.ticket.is_some() { Ok(()) } else { self.admit_under_lock() }
    }

    fn admit_under_lock(&mut self) -> Result<(), CircuitOpen> {
        let (admitted, change) = self.breaker.0.board.admit(self.key, clock::now());
        self.ticket = admitted.ok();
        self.breaker.announce(change);
        admitted.map(drop).map_err(|retry_in| CircuitOpen::new(self.breaker.0.name.clone(), retry_in))
    }

    pub(crate) fn record(&mut self, failed: bool) {
        if !failed && self.key.is_none() && self.breaker.ignores_success() {
            self.ticket = None;
        } else {
            self.record_under_lock(failed);
        }
    }

    fn record_under_lock(&mut self, failed: bool) {
        if let Some(ticket) = self.ticket.take() {
            self.breaker.announce(self.breaker.0.board.record(self.key, ticket, failed, clock::now()));
        }
    }

    pub(crate) fn state(&self) -> BreakerState {
        self.breaker.0.board.state(self.key, clock::now())
    }

    #[cold]
    fn release(&self, ticket: Ticket) {
        self.breaker.0.board.release(self.key, ticket, clock::now());
    }
}

impl Drop for Gate {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket @ Ticket { probe: Some(_), .. }) = self.ticket {
            self.release(ticket);
        }
    }
}
