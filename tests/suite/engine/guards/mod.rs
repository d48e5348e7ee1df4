//! Breakers and budgets.

mod breaker;
mod breaker_keys;
mod breaker_outcomes;
mod budget;
mod default_breaker;
mod everyday_trouble;
mod guard_stress;
mod guards_outside_a_sandbox;
mod probes;
