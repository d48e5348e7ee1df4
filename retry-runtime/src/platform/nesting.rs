//! What an attempt tells the calls that are made inside it.
//!
//! The frame is on the thread only while the attempt runs or is being polled, so it follows the attempt from thread to
//! thread and no sibling sees it. Inner calls read it when they fail, so those that succeed pay nothing.

use std::cell::Cell;

use super::clock::{Moment, sooner};

#[derive(Clone, Copy, Default)]
pub(crate) struct Frame {
    pub(crate) deadline: Option<Moment>,
    pub(crate) run_once: bool,
}

#[derive(Clone, Copy)]
struct Entered {
    frame: Frame,
    task: TaskId,
    inner_gave_up: bool,
}

thread_local! {
    static ENTERED: Cell<Option<Entered>> = const { Cell::new(None) };
}

// A `block_on` inside an attempt polls other tasks beneath our frame; their ids tell them apart.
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

fn entered() -> Option<Entered> {
    ENTERED.get().filter(|entered| entered.task == task_id())
}

pub(crate) fn enclosing() -> Frame {
    entered().map(|entered| entered.frame).unwrap_or_default()
}

pub(crate) fn note_giving_up() {
    if let Some(entered) = entered() {
        ENTERED.set(Some(Entered { inner_gave_up: true, ..entered }));
    }
}

/// Runs `work` under `own` and whatever encloses it. Sets `inner_gave_up` if a call inside gives up.
pub(crate) fn within<R>(own: Frame, inner_gave_up: &mut bool, work: impl FnOnce() -> R) -> R {
    let outer = enclosing();
    let frame = Frame { deadline: sooner(own.deadline, outer.deadline), run_once: own.run_once || outer.run_once };
    let restore = Restore(ENTERED.replace(Some(Entered { frame, task: task_id(), inner_gave_up: false })));
    let result = work();
    let gave_up = ENTERED.get().is_some_and(|entered| entered.inner_gave_up);
    drop(restore);
    if gave_up {
        *inner_gave_up = true;
        note_giving_up();
    }
    result
}

/// Runs `work` as if no attempt enclosed it.
pub(crate) fn outside<R>(work: impl FnOnce() -> R) -> R {
    let _restore = Restore(ENTERED.take());
    work()
}

/// A guard, so that a panic leaves no frame behind.
struct Restore(Option<Entered>);

impl Drop for Restore {
    fn drop(&mut self) {
        ENTERED.set(self.0);
    }
}
