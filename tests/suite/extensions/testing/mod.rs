//! The sandbox, injected faults and the check.

mod chaos;
mod checks;
mod sandbox;
mod sandbox_order;
