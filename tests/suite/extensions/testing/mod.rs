//! The sandbox, injected faults and the check.

mod chaos;
mod checks;
mod corpus;
mod finding;
mod sandbox;
mod sandbox_order;
