//! Events, and the log.

mod listeners;
mod log_crate;
mod logs;
mod reentrant_watchers;
mod secrets;
