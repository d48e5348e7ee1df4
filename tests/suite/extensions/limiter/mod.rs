//! Limiters.

mod outcomes;
mod queue;
mod quotas;
mod rates;
mod settings;
mod stress;
