//! The commits of one call, and the one answer to "may this attempt be repeated?".
//!
//! A commit begins, runs, and ends with an [`Effect`]. Two other things are entered as commits too:
//! an inner call that has commits or a key of its own, which ends with
//! [`Ledger::effect_for_callers`], and a task that holds the attempt's context, which ends with no
//! effect. So a ledger only knows its own call.
//!
//! Effects are ordered by how much they forbid, and only the greatest is kept. That takes constant
//! memory, and no commit can hide another that ran beside it.
//!
//! Progress forgets what is done. When items run side by side, though, the progress of one says
//! nothing of the others, whose commits may be done too. So the ledger also counts the commits that
//! are done, and can forget one at a time.

use crate::engine::policy::Reason;

/// What a commit has left behind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    /// It met a conflict or a definite refusal.
    #[default]
    None,
    /// An inner call drew an idempotency key and met only refusals. Those may have come from a step
    /// after its request, and another call would draw another key.
    KeyUsed,
    Done,
    /// Done, in an inner call that then failed. Progress does not forget it: in a `buffered`
    /// stream, that error may be waiting behind the item that has progressed, and a retry would
    /// begin with the failed call.
    Unrecorded,
    InDoubt,
}

/// How much of the work that is done one step of progress has recorded.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Progress {
    #[default]
    AllSoFar,
    /// One of several items that run side by side, which stands for one commit.
    OneItem,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Ledger {
    /// The commits that have begun and not ended.
    running: usize,
    /// Whether the value of a `committing()` was dropped, so that the attempt's own outcome has to
    /// end that commit.
    has_unended: bool,
    /// The greatest effect that a retry of this attempt would repeat.
    latest: Effect,
    /// The greatest effect before the latest progress, or in earlier attempts. Only callers would
    /// repeat it.
    earlier: Effect,
    /// How many of the commits that are done a retry would repeat.
    done: usize,
    /// Whether two commits have ever run at once.
    has_overlapped: bool,
    has_key: bool,
    /// Whether any failure, in this call or inside it, was neither a conflict nor a definite
    /// refusal.
    had_unclear_failure: bool,
    has_succeeded: bool,
}

impl Ledger {
    pub(super) fn begin(&mut self) {
        self.has_overlapped |= self.running > 0;
        self.running += 1;
    }

    pub(super) fn end(&mut self, effect: Effect) {
        self.running = self.running.saturating_sub(1);
        self.note(effect);
    }

    /// Takes an effect that has no running commit.
    pub(crate) fn note(&mut self, effect: Effect) {
        self.latest = self.latest.max(effect);
        self.done += usize::from(effect == Effect::Done);
    }

    pub(super) fn leave_unended(&mut self) {
        self.end(Effect::None);
        self.has_unended = true;
    }

    fn end_unended(&mut self, effect: Effect) {
        if std::mem::take(&mut self.has_unended) {
            self.note(effect);
        }
    }

    pub(crate) fn draw_key(&mut self) {
        self.has_key = true;
    }

    pub(crate) fn note_unclear_failure(&mut self) {
        self.had_unclear_failure = true;
    }

    /// The attempt says that a retry will skip its work so far.
    pub(crate) fn progress(&mut self, progress: Progress) {
        self.end_unended(Effect::Done);
        self.forget(progress);
    }

    /// A stream has moved its cursor past an item.
    pub(super) fn pass_item(&mut self) {
        self.forget(if self.has_overlapped {
            Progress::OneItem
        } else {
            Progress::AllSoFar
        });
    }

    /// A commit that is running or in doubt stays.
    fn forget(&mut self, progress: Progress) {
        self.done = if progress == Progress::OneItem {
            self.done.saturating_sub(1)
        } else {
            0
        };
        if self.done == 0 && self.latest <= Effect::Done {
            self.move_on();
        }
    }

    /// What follows is new work, which repeats no commit that has ended.
    pub(crate) fn move_on(&mut self) {
        self.earlier = self.earlier.max(std::mem::take(&mut self.latest));
        self.done = 0;
    }

    pub(crate) fn fail_attempt(&mut self) {
        self.end_unended(Effect::InDoubt);
    }

    pub(crate) fn succeed(&mut self) {
        self.end_unended(Effect::Done);
        self.has_succeeded = true;
    }

    /// `on_doubt` has found that all of the attempt took effect.
    pub(crate) fn resolve_doubts(&mut self) {
        self.latest = Effect::Done;
        self.has_succeeded = true;
    }

    /// Why the attempt may not be repeated, or `None` if it may.
    pub(crate) fn objection(&self) -> Option<Reason> {
        match self.latest {
            _ if self.running > 0 || self.has_unended => Some(Reason::InDoubt),
            Effect::InDoubt => Some(Reason::InDoubt),
            Effect::Done | Effect::Unrecorded => Some(Reason::Committed),
            Effect::KeyUsed => Some(Reason::NotRepeatable),
            Effect::None => None,
        }
    }

    /// Whether the attempt's work may be stored, so that `restore` must not put it back.
    pub(crate) fn may_have_taken_effect(&self) -> bool {
        matches!(self.objection(), Some(Reason::InDoubt | Reason::Committed))
    }

    /// Whether nobody can tell what a call that fails now has done.
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.has_running() || self.has_lasting_doubt()
    }

    /// A doubt that does not end when the running commits and tasks do.
    pub(crate) fn has_lasting_doubt(&self) -> bool {
        self.latest == Effect::InDoubt
            || self.has_unended
            || self.has_key && self.had_unclear_failure
    }

    pub(crate) fn has_key(&self) -> bool {
        self.has_key
    }

    pub(super) fn has_unended(&self) -> bool {
        self.has_unended
    }

    pub(super) fn has_running(&self) -> bool {
        self.running > 0
    }

    pub(super) fn is_blank(&self) -> bool {
        !self.matters_to_callers() && !self.had_unclear_failure
    }

    /// Whether callers have to count this call as a commit.
    pub(super) fn matters_to_callers(&self) -> bool {
        self.has_running() || self.effect_for_callers() != Effect::None
    }

    /// The whole call as one commit, if it ended now. The commits that are still running are not a
    /// part of it.
    pub(super) fn effect_for_callers(&self) -> Effect {
        let of_key = match (self.has_key, self.has_succeeded, self.had_unclear_failure) {
            (false, _, _) => Effect::None,
            (true, true, _) => Effect::Done,
            (true, false, true) => Effect::InDoubt,
            (true, false, false) => Effect::KeyUsed,
        };
        let of_commits = match self.latest.max(self.earlier) {
            _ if self.has_unended => Effect::InDoubt,
            Effect::Done | Effect::Unrecorded if self.has_succeeded => Effect::Done,
            Effect::Done => Effect::Unrecorded,
            effect => effect,
        };
        of_key.max(of_commits)
    }

    /// Takes over from an inner call that has ended, along with the commits and tasks that outlive
    /// it.
    pub(super) fn take_over(&mut self, inner: &Self) {
        self.running += inner.running;
        self.had_unclear_failure |= inner.had_unclear_failure;
        self.note(inner.effect_for_callers());
    }

    /// For a stream that hands an item to its consumer: takes out what the consumer's own progress
    /// may then forget.
    pub(super) fn take_earlier(&mut self) -> Effect {
        std::mem::take(&mut self.earlier)
    }
}
