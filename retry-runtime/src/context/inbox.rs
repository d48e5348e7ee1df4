//! How news goes up, from a call to the attempts around it.

use std::cell::{Cell, RefCell};

use super::{Heard, TaskId, task_id, with};

/// The news that is on its way up. An attempt only counts itself in and out, and collects any when it leaves.
pub(super) struct Inbox {
    /// How many attempts this thread is inside.
    depth: Cell<u32>,
    /// That of the last letter, or 0.
    deepest_letter: Cell<u32>,
    letters: RefCell<Vec<Letter>>,
}

/// A depth has at most two: one from outside any task, and one from tasks.
struct Letter {
    depth: u32,
    task: TaskId,
    /// Other tasks have added to it. They cannot be told apart any more, which can only stop a retry.
    is_mixed: bool,
    heard: Heard,
}

impl Inbox {
    pub(super) const fn new() -> Self {
        Self { depth: Cell::new(0), deepest_letter: Cell::new(0), letters: RefCell::new(Vec::new()) }
    }
}

/// Makes the caller the innermost attempt, until it calls [`stop_listening`].
#[inline(always)]
pub(crate) fn listen() {
    with(|context| context.inbox.depth.set(context.inbox.depth.get().wrapping_add(1)));
}

/// Says whether there is news, which the caller then has to [`collect`].
#[inline(always)]
#[must_use]
pub(crate) fn stop_listening() -> bool {
    with(|context| {
        let depth = context.inbox.depth.get().wrapping_sub(1);
        context.inbox.depth.set(depth);
        context.inbox.deepest_letter.get() > depth
    })
}

pub(crate) fn collect() -> Heard {
    let (task, mut heard) = (task_id(), Heard::default());
    with(|context| {
        let Inbox { depth, deepest_letter, letters } = &context.inbox;
        // Taken, so that a thread which ends leaves no allocation behind.
        let mut all = letters.take();
        for letter in all.drain(all.partition_point(|letter| letter.depth <= depth.get())..) {
            if letter.task == task || letter.is_mixed && task.is_some() {
                heard.add(&letter.heard);
            }
        }
        deepest_letter.set(all.last().map_or(0, |letter| letter.depth));
        if !all.is_empty() {
            letters.replace(all);
        }
    });
    heard
}

/// Tells the innermost attempt, if there is one, which passes it on to those around it.
pub(crate) fn tell(news: impl FnOnce(&mut Heard)) {
    with(|context| {
        let (depth, task) = (context.inbox.depth.get(), task_id());
        if depth == 0 {
            return;
        }
        let mut letters = context.inbox.letters.borrow_mut();
        let is_ours = |letter: &Letter| letter.depth == depth && letter.task.is_some() == task.is_some();
        let at = letters.iter().rposition(is_ours).unwrap_or_else(|| {
            letters.push(Letter { depth, task, is_mixed: false, heard: Heard::default() });
            letters.len() - 1
        });
        letters[at].is_mixed |= letters[at].task != task;
        news(&mut letters[at].heard);
        context.inbox.deepest_letter.set(depth);
    });
}
