//! What an attempt tells the calls inside it, and hears from them.
//!
//! It is on the thread only while the attempt runs or is being polled. So it follows the attempt from thread to thread,
//! and no sibling sees it.

mod heard;
mod holds;
mod inbound;
mod inbox;
mod retry_context;
mod told;
pub(crate) mod watcher;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

pub(crate) use heard::{Heard, Marks, Stamp};
pub(crate) use holds::{FunctionId, Holds};
pub use inbound::Inbound;
use inbox::Inbox;
pub(crate) use inbox::{collect, listen, stop_listening, tell};
pub use retry_context::RetryContext;
pub(crate) use told::{Gate, Lent, Probing, Telling, Told, amend, lent, may_be_held, read, told};

struct Context {
    told: RefCell<Told>,
    /// Whether `told` has any holds. Every call asks, so it is apart.
    has_holds: Cell<bool>,
    inbox: Inbox,
    /// A bit for each [`watcher::Watcher`] that the thread is inside.
    watchers: Cell<u8>,
}

thread_local! {
    /// It is empty between attempts. Without a destructor, it also serves a thread that is dropping its locals.
    static CONTEXT: ManuallyDrop<Context> = const {
        ManuallyDrop::new(Context {
            told: RefCell::new(Told::NOTHING),
            has_holds: Cell::new(false),
            inbox: Inbox::new(),
            watchers: Cell::new(0),
        })
    };
}

/// `LocalKey::with` would not be inlined.
#[inline(always)]
fn with<R: Default>(use_it: impl FnOnce(&Context) -> R) -> R {
    CONTEXT.try_with(|context| use_it(context)).unwrap_or_default()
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
