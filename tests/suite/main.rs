//! The public API, in folders that mirror the source.

mod api;
mod attribute;
mod engine;
mod extensions;
