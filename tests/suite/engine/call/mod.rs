//! One call, from its first attempt to its ending.

mod endings;
mod fallback;
mod first_attempts_outside_a_sandbox;
mod forever;
mod memory;
mod never_aborts;
mod polls;
mod rejected_values;
mod shutdown;
mod timeout;
mod workers;
