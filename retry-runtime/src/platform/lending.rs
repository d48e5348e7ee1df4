//! The limiters' permits that are held by the attempts which this thread is running, for the calls inside to borrow.

use std::cell::{Cell, RefCell};

/// A limiter's address, and the hash of a key.
pub(crate) type Gate = (usize, Option<u64>);

#[derive(Clone, Copy)]
pub(crate) struct Held {
    pub(crate) gate: Gate,
    pub(crate) permit: u64,
    pub(crate) age: u64,
}

thread_local! {
    static INNERMOST: Cell<Option<Held>> = const { Cell::new(None) };
    /// Apart, so that only nested attempts allocate.
    static OUTER: RefCell<Vec<Held>> = const { RefCell::new(Vec::new()) };
}

#[inline]
pub(crate) fn innermost(gate: Gate) -> Option<Held> {
    let outer = || OUTER.try_with(|outer| outer.borrow().iter().rfind(|held| held.gate == gate).copied()).ok()?;
    Some(INNERMOST.get()?).filter(|held| held.gate == gate).or_else(outer)
}

pub(crate) struct Lending {
    around: Option<Held>,
}

impl Lending {
    #[inline]
    pub(crate) fn new(held: Held) -> Self {
        let around = INNERMOST.replace(Some(held));
        around.map(|around| OUTER.try_with(|outer| outer.borrow_mut().push(around)));
        Self { around }
    }
}

impl Drop for Lending {
    #[inline]
    fn drop(&mut self) {
        self.around.map(|_| OUTER.try_with(|outer| outer.borrow_mut().pop()));
        INNERMOST.set(self.around);
    }
}
