//! What goes up, from a call to the attempts around it.

use super::{CONTEXT, TaskId, task_id};

/// What the calls inside an attempt have told it.
#[derive(Clone, Default)]
pub(crate) struct Heard {
    pub(crate) gave_up: bool,
    pub(crate) were_refused: bool,
    /// One ended, or was dropped, in the middle of a commit.
    pub(crate) are_in_doubt: bool,
    pub(crate) have_begun_commit: bool,
    /// One was dropped in a limiter's queue.
    pub(crate) were_queued: bool,
    /// One was dropped with a limiter's permit.
    pub(crate) were_running: bool,
}

impl Heard {
    pub(crate) fn add(&mut self, more: &Self) {
        self.gave_up |= more.gave_up;
        self.were_refused |= more.were_refused;
        self.are_in_doubt |= more.are_in_doubt;
        self.have_begun_commit |= more.have_begun_commit;
        self.were_queued |= more.were_queued;
        self.were_running |= more.were_running;
    }
}

/// The innermost attempt that is running on this thread. Every attempt takes this place, so it is two words.
#[derive(Default)]
pub(crate) enum Listener {
    #[default]
    Nobody,
    Attempt(TaskId),
    Informed(Box<Informed>),
}

pub(crate) struct Informed {
    task: TaskId,
    pub(crate) heard: Heard,
}

impl Listener {
    /// Makes an attempt the listener, and gives the one around it.
    #[inline]
    pub(crate) fn begin() -> Self {
        Self::Attempt(task_id()).install()
    }

    /// Takes its place again, and gives what the one that it replaces has heard.
    #[inline]
    pub(crate) fn resume(&mut self) -> Option<Box<Informed>> {
        if let Self::Informed(informed) = std::mem::take(self).install() { Some(informed) } else { None }
    }

    /// Gives the listener that it replaces.
    #[inline]
    pub(super) fn install(self) -> Self {
        CONTEXT.with(|context| context.listener.replace(self))
    }
}

/// Tells the innermost attempt, if there is one, which passes it on to those around it.
pub(crate) fn tell(news: impl FnOnce(&mut Heard)) {
    let task = task_id();
    let mut listener = match Listener::Nobody.install() {
        Listener::Attempt(own) if own == task => {
            Listener::Informed(Box::new(Informed { task, heard: Heard::default() }))
        }
        other => other,
    };
    match &mut listener {
        Listener::Informed(informed) if informed.task == task => news(&mut informed.heard),
        _ => {}
    }
    listener.install();
}
