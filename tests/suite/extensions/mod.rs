//! What is built on the core.

mod error_class;
mod files;
mod hedging;
mod limiter;
mod restore;
mod settings;
mod statistics;
mod streams;
mod testing;
mod transactions;
