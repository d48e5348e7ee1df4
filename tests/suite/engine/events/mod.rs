//! Events, and the log.

mod events;
mod log_crate;
mod logs;
mod reentrant_watchers;
mod secrets;
