//! Transactions.

mod commits;
mod conflicts;
