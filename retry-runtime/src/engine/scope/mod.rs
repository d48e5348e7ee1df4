//! What the calls inside an attempt inherit from it, and what they report to it.
//!
//! A call's [`Scope`] is on the thread only while its attempt runs or is being polled. So it
//! follows the attempt from thread to thread, and no sibling in a `join!` sees it. A
//! [`RetryContext`] enters the same scope in another task.
//!
//! - Down go the deadline, the limits on retries and the permits, as [`Inherited`].
//! - Up go commits and give-ups, into the call's [`Reports`]. Those are allocated when the first
//!   one arrives.

mod commit;
mod current;
mod holds;
mod inbound;
mod inherited;
mod lease;
mod ledger;
mod of_call;
pub(crate) mod onlooker;
mod reports;
mod retry_context;
mod task;

pub use commit::Commit;
pub(crate) use commit::Work;
pub(crate) use current::{
    in_commit_step, is_directly_in, is_in_commit, is_vacant, occupy, report, vacate,
};
pub(crate) use holds::{FunctionId, Holds};
pub use inbound::Inbound;
pub(crate) use inherited::{Inheritance, Inherited, Probing, inherited, lent, may_be_held, read};
pub(crate) use lease::{Gate, Leases, Lent};
pub(crate) use ledger::{Effect, Ledger, Progress};
pub(crate) use of_call::{Scope, SetAside};
pub(crate) use reports::{InnerCalls, Reports};
pub use retry_context::RetryContext;
pub(crate) use task::{TaskId, task_id};
