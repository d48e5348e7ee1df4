//! For a host whose timers cannot be reused.

use std::task::{Context, Poll, Waker};

use crate::engine::time::moment::Moment;

pub(crate) enum ReusedTimer {}

impl ReusedTimer {
    pub(crate) fn new(_end: Moment) -> Option<Self> {
        None
    }

    pub(crate) fn serves(&self, _: &Waker) -> bool {
        match *self {}
    }

    pub(crate) fn fit(&mut self, _start: Moment, _end: Moment) -> Option<()> {
        match *self {}
    }

    pub(crate) fn poll(&mut self, _end: Moment, _: &mut Context<'_>) -> Option<Poll<()>> {
        match *self {}
    }
}
