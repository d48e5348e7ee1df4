//! `error_class!` with the newest rusqlite.

#[path = "../../error_class/judge.rs"]
mod judge;
#[path = "../../error_class/with_rusqlite.rs"]
mod with_rusqlite;
