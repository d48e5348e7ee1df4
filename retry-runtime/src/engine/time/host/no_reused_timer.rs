//! For a host whose timers cannot be reused.

use std::task::{Context, Poll, Waker};

use crate::engine::time::moment::Moment;

pub(crate) enum ReusedTimer {}

impl ReusedTimer {
    pub(crate) fn take(_start: Moment, _end: Moment, _: &Waker) -> Option<Self> {
        None
    }

    pub(crate) fn poll(&mut self, _end: Moment, _: &mut Context<'_>) -> Option<Poll<()>> {
        match *self {}
    }

    pub(crate) fn keep_for_next_attempt(self) {}
}
