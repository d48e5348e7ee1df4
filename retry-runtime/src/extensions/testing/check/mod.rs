//! `check_retries`: runs a scenario under each fault that it could meet.

mod finding;
pub(crate) mod runs;
