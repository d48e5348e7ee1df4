//! What the calls inside an attempt inherit from it, and what they report to it.
//!
//! A call's [`Scope`] is on the thread only while its attempt runs or is being polled. So it follows the attempt from
//! thread to thread, and no sibling in a `join!` sees it. A [`RetryContext`] enters the same scope in another task.
//!
//! - Down go the deadline, the limits on retries and the permits, as [`Inherited`].
//! - Up go commits and give-ups, into the call's [`Reports`]. Those are allocated when the first one arrives.

mod commit;
mod current;
mod holds;
mod inbound;
mod inherited;
mod ledger;
mod of_call;
mod reports;
mod retry_context;
pub(crate) mod watcher;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::Arc;

pub use commit::Commit;
pub(crate) use commit::Work;
pub(crate) use current::{Classes, in_commit_step, is_directly_in, is_in_commit, report};
pub(crate) use holds::{FunctionId, Holds};
pub use inbound::Inbound;
pub(crate) use inherited::{Gate, Inheritance, Inherited, Lent, Probing, inherited, lent, may_be_held, read};
pub(crate) use ledger::{Effect, Ledger, Progress};
pub(crate) use of_call::Scope;
pub(crate) use reports::{InnerCalls, Reports};
pub use retry_context::RetryContext;

use self::current::Innermost;

/// The scope that a thread is in.
struct OnThread {
    innermost: Cell<Innermost>,
    /// Those of the innermost call, once it has any.
    reports: Cell<Option<Arc<Reports>>>,
    inherited: RefCell<Inherited>,
    /// Whether `inherited` has any holds. Every call asks, so it is apart.
    has_holds: Cell<bool>,
    /// A bit for each [`watcher::Watcher`] that the thread is inside.
    watchers: Cell<u8>,
}

thread_local! {
    /// It is empty between attempts. Without a destructor, it also serves a thread that is dropping its locals.
    static ON_THREAD: ManuallyDrop<OnThread> = const {
        ManuallyDrop::new(OnThread {
            innermost: Cell::new(Innermost::NONE),
            reports: Cell::new(None),
            inherited: RefCell::new(Inherited::NOTHING),
            has_holds: Cell::new(false),
            watchers: Cell::new(0),
        })
    };
}

/// `LocalKey::with` would not be inlined.
#[inline(always)]
fn with<R: Default>(use_it: impl FnOnce(&OnThread) -> R) -> R {
    ON_THREAD.try_with(|thread| use_it(thread)).unwrap_or_default()
}

// A `block_on` inside an attempt polls other tasks beneath it; their ids tell them apart.
#[cfg(feature = "tokio")]
type TaskId = Option<tokio::task::Id>;
#[cfg(feature = "tokio")]
use tokio::task::try_id as task_id;
#[cfg(not(feature = "tokio"))]
type TaskId = Option<()>;
#[cfg(not(feature = "tokio"))]
fn task_id() -> TaskId {
    None
}
