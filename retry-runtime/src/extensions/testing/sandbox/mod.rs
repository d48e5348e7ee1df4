//! Virtual time, seeded randomness and guards of its own, for one test.

pub(super) mod environment;
pub(crate) mod handle;
mod virtual_clock;
