//! Calls inside calls, and commits.

mod call_trees;
mod commit_macro;
mod commit_sequences;
mod committing;
mod effects_in_layers;
mod holds;
mod idempotency_keys;
mod inherited_deadlines;
mod nesting;
mod retry_context;
