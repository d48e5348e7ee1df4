//! What one call has heard from its body, from the calls inside it and from its tasks.
//!
//! Reports are shared, so a commit or a task can end on any thread and at any time. When their call
//! ends, they pass to its caller, their *heir*, which then also gets whatever is still to come.
//!
//! Locks are only ever nested from a call to its caller.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::holds::FunctionId;
use super::ledger::{Effect, Ledger};
use crate::engine::policy::Reason;
use crate::engine::sync::lock;

#[derive(Default)]
pub(crate) struct Reports {
    contents: Mutex<Contents>,
    /// Set when the call ends, under the lock. It holds `None` if the call had no caller.
    heir: OnceLock<Option<Arc<Reports>>>,
    /// The values of the body's `committing()` that are alive.
    own_commits: AtomicUsize,
    // These three follow the contents, and spare a call or a poll the lock.
    are_used: AtomicBool,
    has_unended_commit: AtomicBool,
    is_unknown_to_caller: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) ledger: Ledger,
    pub(crate) inner_calls: InnerCalls,
    /// A `RetryContext` leads here, and may outlive the call.
    pub(super) has_context: bool,
    /// The caller whose ledger counts this call as a running commit.
    counted_by: Option<Arc<Reports>>,
}

/// How the calls inside the present attempt have fared, at any depth.
#[derive(Clone, Default)]
pub(crate) struct InnerCalls {
    /// The functions that gave up, each once.
    gave_up: Vec<FunctionId>,
    /// Those, and the ones that were dropped between their retries.
    failing: Vec<FunctionId>,
    /// A poll has ended unfinished. It is not passed on with the rest, but only by a call that
    /// fails after it.
    pub(crate) had_unfinished_poll: bool,
    /// A guard refused one.
    pub(crate) were_refused: bool,
    /// One was dropped in a limiter's queue.
    pub(crate) were_queued: bool,
    /// One was dropped with a limiter's permit.
    pub(crate) were_running: bool,
}

thread_local! {
    /// Empty reports from an earlier call, so that a steady run of calls allocates none.
    static SPARE: Cell<Option<Arc<Reports>>> = const { Cell::new(None) };
}

impl Reports {
    pub(crate) fn empty() -> Arc<Self> {
        SPARE
            .try_with(Cell::take)
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    /// Keeps the allocation for the next call, unless someone can still report to these.
    pub(crate) fn recycle(mut self: Arc<Self>) {
        if let Some(reports) = Arc::get_mut(&mut self) {
            if reports.are_used() {
                *reports = Self::default();
            }
            let _ = SPARE.try_with(|spare| spare.set(Some(self)));
        }
    }

    /// Changes these reports or, once their call has ended, those of the nearest caller that has
    /// not.
    pub(crate) fn change<R>(&self, change: impl FnOnce(&mut Contents) -> R) -> Option<R> {
        let mut open = self.lock_nearest_open()?;
        Some(change(&mut open.contents))
    }

    /// Gives the closure back if the call has ended.
    pub(super) fn change_unless_ended<R, F: FnOnce(&mut Contents) -> R>(
        &self,
        change: F,
    ) -> Result<R, F> {
        match self.lock_unless_ended() {
            Some(mut open) => Ok(change(&mut open.contents)),
            None => Err(change),
        }
    }

    #[inline(never)]
    fn lock_nearest_open(mut self: &Self) -> Option<Changing<'_>> {
        loop {
            if let Some(open) = self.lock_unless_ended() {
                return Some(open);
            }
            self = self.heir.get()?.as_deref()?;
        }
    }

    fn lock_unless_ended(&self) -> Option<Changing<'_>> {
        let contents = lock(&self.contents);
        self.heir.get().is_none().then(|| Changing {
            reports: self,
            contents,
        })
    }

    /// Whether they have ever been changed.
    #[inline]
    pub(super) fn are_used(&self) -> bool {
        self.are_used.load(Relaxed)
    }

    #[inline(never)]
    pub(crate) fn ledger(&self) -> Ledger {
        lock(&self.contents).ledger
    }

    #[inline(never)]
    pub(super) fn objection(&self) -> Option<Reason> {
        self.ledger().objection()
    }

    #[inline(never)]
    pub(super) fn is_in_doubt(&self) -> bool {
        self.ledger().is_in_doubt()
    }

    pub(crate) fn inner_calls(&self) -> InnerCalls {
        lock(&self.contents).inner_calls.clone()
    }

    /// The reports that [`change`](Self::change) would reach. Holding those keeps no chain of ended
    /// calls alive.
    pub(super) fn nearest_open(mut self: &Arc<Self>) -> Option<Arc<Self>> {
        while let Some(heir) = self.heir.get() {
            self = heir.as_ref()?;
        }
        Some(self.clone())
    }

    /// Whether the body has called `committing()`, and that commit has not ended.
    pub(super) fn is_committing(&self) -> bool {
        self.own_commits.load(Relaxed) > 0 || self.has_unended_commit.load(Relaxed)
    }

    pub(super) fn own_commits(&self) -> &AtomicUsize {
        &self.own_commits
    }

    pub(super) fn is_unknown_to_caller(&self) -> bool {
        self.is_unknown_to_caller.load(Relaxed)
    }

    /// Begins the commit that this call is to its caller.
    pub(super) fn make_known_to(&self, caller: Arc<Self>) {
        self.change(|contents| {
            caller.change(|caller| caller.ledger.begin());
            contents.counted_by = Some(caller);
        });
    }

    /// For a stream, which lasts for many steps of its consumer. The caller gets what is done so
    /// far, and counts the stream as running only while more is under way.
    pub(super) fn hand_over(&self) {
        self.change(|contents| {
            let effect = contents.ledger.take_earlier();
            let Some(caller) = contents.counted_by.take() else {
                return;
            };
            let is_running = contents.ledger.matters_to_callers();
            caller.change(|caller| {
                if is_running {
                    caller.ledger.note(effect)
                } else {
                    caller.ledger.end(effect)
                }
            });
            contents.counted_by = is_running.then_some(caller);
        });
    }

    /// Ends the call. `find_caller` is asked if none counts it yet, and there is or may be
    /// something to pass on.
    pub(super) fn close(self: &Arc<Self>, find_caller: impl FnOnce() -> Option<Arc<Self>>) {
        let mut contents = lock(&self.contents);
        let caller = contents.counted_by.take();
        let was_counted = caller.is_some();
        let has_something_to_tell =
            contents.has_context || !contents.ledger.is_blank() || !contents.inner_calls.is_empty();
        let caller = caller
            .or_else(|| has_something_to_tell.then(find_caller)?)
            .and_then(|caller| caller.nearest_open());
        if let Some(caller) = &caller {
            caller.change(|caller| {
                caller.ledger.take_over(&contents.ledger);
                if was_counted {
                    caller.ledger.end(Effect::None);
                }
                caller.inner_calls.add(&contents.inner_calls);
                caller.has_context |= contents.has_context;
            });
        }
        // Only another holder of these reports could ask for their heir.
        if Arc::strong_count(self) > 1 {
            let _ = self.heir.set(caller);
        }
    }
}

/// The lock on reports that are being changed. It brings their flags up to date before it ends.
struct Changing<'a> {
    reports: &'a Reports,
    contents: MutexGuard<'a, Contents>,
}

impl Drop for Changing<'_> {
    #[inline(never)]
    fn drop(&mut self) {
        let Self { reports, contents } = self;
        reports.are_used.store(true, Relaxed);
        reports
            .has_unended_commit
            .store(contents.ledger.has_unended(), Relaxed);
        reports.is_unknown_to_caller.store(
            contents.counted_by.is_none() && contents.ledger.matters_to_callers(),
            Relaxed,
        );
    }
}

/// Calls that end in the reverse order of their start leave a chain of heirs, which recursion could
/// not drop.
impl Drop for Reports {
    fn drop(&mut self) {
        let mut heir = self.heir.take().flatten();
        while let Some(mut reports) = heir.and_then(Arc::into_inner) {
            heir = reports.heir.take().flatten();
        }
    }
}

impl InnerCalls {
    pub(crate) const NONE: &'static Self = &Self {
        gave_up: Vec::new(),
        failing: Vec::new(),
        had_unfinished_poll: false,
        were_refused: false,
        were_queued: false,
        were_running: false,
    };

    pub(super) fn add(&mut self, more: &Self) {
        for function in &more.gave_up {
            self.note_gave_up(*function);
        }
        for function in &more.failing {
            self.note_failing(*function);
        }
        self.were_refused |= more.were_refused;
        self.were_queued |= more.were_queued;
        self.were_running |= more.were_running;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.failing.is_empty() && !(self.were_refused || self.were_queued || self.were_running)
    }

    pub(crate) fn note_gave_up(&mut self, function: FunctionId) {
        if !self.gave_up.contains(&function) {
            self.gave_up.push(function);
        }
        self.note_failing(function);
    }

    pub(crate) fn note_failing(&mut self, function: FunctionId) {
        if !self.failing.contains(&function) {
            self.failing.push(function);
        }
    }

    pub(crate) fn gave_up(&self) -> &[FunctionId] {
        &self.gave_up
    }

    pub(crate) fn failing(&self) -> &[FunctionId] {
        &self.failing
    }
}
