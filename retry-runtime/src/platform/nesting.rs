//! What an attempt tells the calls that are made inside it.
//!
//! The frame is on the thread only while the attempt runs or is being polled, so it follows the attempt from thread to
//! thread and no sibling sees it. Inner calls read it when they fail, so those that succeed pay nothing.

use std::cell::{Cell, RefCell};

use super::clock::{Deadline, sooner};

#[derive(Clone, Copy, Default)]
pub(crate) struct Frame {
    pub(crate) deadline: Option<Deadline>,
    pub(crate) run_once: bool,
    pub(crate) is_committing: bool,
}

/// What the calls inside an attempt have told it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct InnerCalls {
    pub(crate) gave_up: bool,
    pub(crate) were_refused: bool,
    /// One ended, or was dropped, in the middle of a commit.
    pub(crate) are_in_doubt: bool,
    /// One, or the attempt itself, has called `committing`.
    pub(crate) have_committed: bool,
    /// One was dropped in a limiter's queue; or with its permit.
    pub(crate) were_queued: bool,
    pub(crate) were_running: bool,
}

impl InnerCalls {
    fn add(&mut self, other: Self) {
        self.gave_up |= other.gave_up;
        self.were_refused |= other.were_refused;
        self.are_in_doubt |= other.are_in_doubt;
        self.have_committed |= other.have_committed;
        self.were_queued |= other.were_queued;
        self.were_running |= other.were_running;
    }
}

/// Names the half-open circuit that an attempt probes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Probing {
    pub(crate) breaker: usize,
    pub(crate) generation: u64,
}

#[derive(Clone, Copy)]
struct Entered {
    frame: Frame,
    task: TaskId,
    inner: InnerCalls,
}

thread_local! {
    static ENTERED: Cell<Option<Entered>> = const { Cell::new(None) };
    /// Apart from the frame, since it is rare and has no fixed size.
    static PROBES: RefCell<Vec<(TaskId, Probing)>> = const { RefCell::new(Vec::new()) };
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

#[inline]
fn entered() -> Option<Entered> {
    ENTERED.get().filter(|entered| entered.task == task_id())
}

#[inline]
pub(crate) fn enclosing() -> Frame {
    entered().map(|entered| entered.frame).unwrap_or_default()
}

/// A cheap test for whether [`enclosing`] is worth asking.
#[inline(always)]
pub(crate) fn may_be_enclosed() -> bool {
    ENTERED.get().is_some()
}

pub(crate) fn is_inside(probing: Probing) -> bool {
    entered().is_some_and(|Entered { task, .. }| {
        PROBES.try_with(|probes| probes.borrow().contains(&(task, probing))).unwrap_or(false)
    })
}

pub(crate) fn tell_enclosing(news: InnerCalls) {
    if let Some(mut entered) = entered() {
        entered.inner.add(news);
        ENTERED.set(Some(entered));
    }
}

/// Holds for the rest of the innermost attempt.
pub(crate) fn note_committing() {
    if let Some(mut entered) = entered() {
        (entered.frame.is_committing, entered.inner.have_committed) = (true, true);
        ENTERED.set(Some(entered));
    }
}

/// What an attempt keeps of its frame from one poll to the next.
#[derive(Default)]
pub(crate) struct Kept {
    pub(crate) inner: InnerCalls,
    is_committing: bool,
}

/// While it lives, calls are inside an attempt: under its frame and whatever encloses that.
pub(crate) struct Scope<'a> {
    outer: Option<Entered>,
    is_probe: bool,
    kept: &'a mut Kept,
}

impl<'a> Scope<'a> {
    #[inline]
    pub(crate) fn enter(own: Frame, probing: Option<Probing>, kept: &'a mut Kept) -> Self {
        let task = task_id();
        let outer =
            ENTERED.get().filter(|entered| entered.task == task).map(|entered| entered.frame).unwrap_or_default();
        let frame = Frame {
            deadline: sooner(own.deadline, outer.deadline),
            run_once: own.run_once || outer.run_once,
            is_committing: kept.is_committing || outer.is_committing,
        };
        let is_probe =
            probing.is_some_and(|probing| PROBES.try_with(|probes| probes.borrow_mut().push((task, probing))).is_ok());
        Self { outer: ENTERED.replace(Some(Entered { frame, task, inner: InnerCalls::default() })), is_probe, kept }
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        if self.is_probe {
            let _ = PROBES.try_with(|probes| probes.borrow_mut().pop());
        }
        if let Some(Entered { frame, inner, .. }) = ENTERED.replace(self.outer) {
            self.kept.is_committing = frame.is_committing;
            if inner != InnerCalls::default() {
                self.kept.inner.add(inner);
                tell_enclosing(inner);
            }
        }
    }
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
