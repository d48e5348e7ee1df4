//! Counts, waits and deadlines.

mod counts_and_deadlines;
mod policy_text;
mod waits;
