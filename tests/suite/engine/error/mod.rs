//! How an error is read.

mod api_headers;
mod classes;
mod derived_sources;
mod filters;
mod hidden_chains;
mod retry_after;
