//! Time and randomness: the host's, or those of a simulation.

pub(crate) mod alarm;
pub(crate) mod clock;
pub(crate) mod entropy;
pub(crate) mod host;
pub(crate) mod moment;
pub(crate) mod signal;
pub(crate) mod simulation;
pub(crate) mod sleeper;
pub(crate) mod timer;
