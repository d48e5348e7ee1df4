//! Services under load, on virtual time. They make millions of calls, so this package is built with
//! optimization.

mod guard_simulation;
mod hedging_simulation;
mod limiter_simulation;
mod random_services;
