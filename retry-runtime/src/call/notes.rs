//! What the bodies of one call say through their [`Attempt`](super::attempt::Attempt), and what its callers hear of that.

#![allow(missing_docs, missing_debug_implementations, reason = "public only to generated code")]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

#[cfg(feature = "chaos")]
use crate::chaos::strike::Point;
use crate::context::{self, Marks, Stamp, Told};
use crate::sync::lock;
use crate::time::clock::{self, Moment};
use crate::time::entropy;

#[derive(Default)]
pub struct Notes {
    key: OnceLock<String>,
    is_last: AtomicBool,
    forbids_repeat: AtomicBool,
    /// Its marks then count for nobody.
    pub(super) is_idempotent: bool,
    /// Spares the lock to a call that has no effects.
    has_effects: AtomicBool,
    effects: Mutex<Option<Effects>>,
    #[cfg(feature = "chaos")]
    fault: Mutex<Option<Point>>,
    #[cfg(feature = "chaos")]
    was_at_commit: AtomicBool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Effects {
    pub(super) is_committing: bool,
    /// The body has gone on to another step, whose failure says nothing of the commit.
    pub(super) is_past_commit: bool,
    /// From when the key is drawn until the call ends.
    is_key_in_use: bool,
    /// Whether an attempt ended in a way that leaves open what became of its request.
    was_unclear: bool,
    /// Whether the calls inside this attempt have left marks.
    has_inner_marks: bool,
    /// Its own commits and its key, as far as they have ended.
    pub(super) marks: Marks,
    reported: Marks,
    /// Marks up to this one do not count for the call itself.
    pub(super) cleared: Stamp,
    /// The latest in this attempt.
    pub(super) progress: Option<Moment>,
    /// The latest `committing` or `progressed`.
    pub(super) latest_step: Stamp,
    /// The doubts that ended the call.
    doubts: i64,
}

impl Effects {
    /// Whether the call's own key may have gone into an effect.
    pub(super) fn is_key_in_doubt(&self) -> bool {
        self.is_key_in_use && self.was_unclear
    }

    fn finish_commit(&mut self) {
        self.is_past_commit = false;
        if std::mem::take(&mut self.is_committing) {
            self.marks.latest_commit = Stamp::now();
        }
    }

    fn end_key(&mut self, is_in_doubt: bool) {
        if std::mem::take(&mut self.is_key_in_use) && is_in_doubt {
            self.marks.add_doubt();
        }
    }
}

impl Notes {
    pub(super) fn start_anew(&mut self) {
        *self = Self { is_idempotent: self.is_idempotent, ..Self::default() };
    }

    #[inline]
    pub(super) fn has_effects(&self) -> bool {
        self.has_effects.load(Relaxed)
    }

    #[inline]
    pub(super) fn effects(&self) -> Effects {
        if self.has_effects() { self.noted_effects() } else { Effects::default() }
    }

    #[cold]
    fn noted_effects(&self) -> Effects {
        lock(&self.effects).unwrap_or_default()
    }

    #[inline]
    pub(super) fn progress(&self) -> Option<Moment> {
        self.has_effects().then(|| self.effects().progress)?
    }

    fn change<R>(&self, change: impl FnOnce(&mut Effects) -> R) -> R {
        self.has_effects.store(true, Relaxed);
        change(lock(&self.effects).get_or_insert_default())
    }

    pub(super) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub(super) fn key(&self) -> &str {
        self.key.get_or_init(|| {
            self.change(|effects| effects.is_key_in_use = true);
            random_uuid()
        })
    }

    pub(super) fn has_key(&self) -> bool {
        self.key.get().is_some()
    }

    pub fn make_last(&self) {
        self.is_last.store(true, Relaxed);
    }

    pub(super) fn is_last(&self) -> bool {
        self.is_last.load(Relaxed)
    }

    pub(super) fn forbid_repeat(&self) {
        self.forbids_repeat.store(true, Relaxed);
    }

    pub(super) fn forbids_repeat(&self) -> bool {
        self.forbids_repeat.load(Relaxed)
    }

    pub(super) fn refused(&self) {
        if self.has_effects() {
            self.change(|effects| effects.is_committing &= effects.is_past_commit);
        }
    }

    pub fn committing(&self) {
        if self.is_idempotent {
            return;
        }
        self.change(|effects| {
            effects.finish_commit();
            effects.is_committing = true;
            effects.latest_step = Stamp::now();
        });
        context::amend(|told| told.is_committing = true);
    }

    pub(super) fn progressed(&self) {
        let now = clock::now();
        self.change(|effects| {
            effects.finish_commit();
            effects.cleared = Stamp::now();
            effects.latest_step = effects.cleared;
            effects.progress = Some(now);
        });
        self.amend_own(|told| (told.is_committing, told.is_held) = (false, false));
    }

    /// For a stream, which only says so when it breaks.
    pub(super) fn progressed_up_to(&self, stamp: Stamp) {
        let now = clock::now();
        self.change(|effects| (effects.cleared, effects.progress) = (effects.cleared.max(stamp), Some(now)));
    }

    pub(super) fn goes_on(&self, has_committed: bool) {
        self.change(|effects| {
            effects.was_unclear |= effects.is_key_in_use;
            effects.is_past_commit = true;
            if has_committed {
                effects.finish_commit();
            }
        });
        self.amend_own(|told| told.is_committing &= !has_committed);
    }

    fn amend_own(&self, change: impl FnOnce(&mut Told)) {
        context::amend(|told| {
            if told.owner == self.address() {
                change(told);
            }
        });
    }

    /// Whether what the attempt used may have gone into a commit.
    pub(crate) fn may_have_committed(&self) -> bool {
        let effects = self.effects();
        effects.is_committing || effects.has_inner_marks || effects.marks.latest_commit > effects.cleared
    }

    pub(super) fn note_inner_marks(&self, has_any: bool) {
        if has_any || self.has_effects() {
            self.change(|effects| effects.has_inner_marks = has_any);
        }
    }

    /// For a hedge, since one of two attempts will be dropped.
    pub(super) fn note_unclear(&self) {
        self.change(|effects| effects.was_unclear = true);
    }

    #[cold]
    pub(super) fn succeeded(&self) {
        self.change(|effects| {
            effects.is_committing |= std::mem::take(&mut effects.is_key_in_use);
            effects.finish_commit();
        });
    }

    /// Gives what the attempt leaves behind, and starts the next one's notes.
    pub(super) fn failed(&self, left_no_trace: bool) -> Effects {
        if !self.has_effects() {
            return Effects::default();
        }
        self.change(|effects| {
            if std::mem::take(&mut effects.is_committing) && (!left_no_trace || effects.is_past_commit) {
                effects.marks.add_doubt();
            }
            effects.was_unclear |= !left_no_trace && effects.is_key_in_use;
            let left = *effects;
            effects.cleared = Stamp::now();
            effects.progress = None;
            effects.has_inner_marks = false;
            left
        })
    }

    pub(super) fn note_doubts(&self, doubts: i64) {
        self.change(|effects| effects.doubts = doubts);
    }

    /// `on_doubt` has found that it all took effect.
    pub(super) fn resolve_doubts(&self) {
        self.change(|effects| {
            effects.end_key(false);
            effects.marks.doubts -= effects.doubts;
            effects.marks.latest_commit = Stamp::now();
        });
    }

    /// `was_dropped` unless the call has come to its own end.
    pub(super) fn end(&self, was_dropped: bool) {
        self.change(|effects| {
            if std::mem::take(&mut effects.is_committing) {
                effects.marks.add_doubt();
            }
            effects.end_key(was_dropped || effects.was_unclear);
        });
        self.report();
    }

    /// Tells the attempt around the call what has changed.
    pub(super) fn report(&self) {
        let (now, before) = self.change(|effects| {
            let running = i64::from(effects.is_committing) + i64::from(effects.is_key_in_use);
            let now = Marks { running, ..effects.marks };
            (now, std::mem::replace(&mut effects.reported, now))
        });
        if now != before && !self.is_idempotent {
            let change = Marks { running: now.running - before.running, doubts: now.doubts - before.doubts, ..now };
            context::tell(|heard| heard.marks.add(change));
        }
    }
}

#[cfg(feature = "chaos")]
impl Notes {
    pub(super) fn plan_fault(&self, point: Option<Point>) {
        *lock(&self.fault) = point;
        self.was_at_commit.store(false, Relaxed);
    }

    /// Whether a `transaction` has to leave out its commit. The fault then replaces the body's result.
    pub fn meets_fault(&self) -> bool {
        self.was_at_commit.store(true, Relaxed);
        let point = *lock(&self.fault);
        if point == Some(Point::InCommit) {
            self.committing();
        }
        matches!(point, Some(Point::Commit | Point::InCommit))
    }

    pub(super) fn was_at_commit(&self) -> bool {
        self.was_at_commit.load(Relaxed)
    }
}

/// Version 4, variant 1.
fn random_uuid() -> String {
    let high = (entropy::unique() & !0xf000) | 0x4000;
    let low = (entropy::unique() >> 2) | (1 << 63);
    let hex = format!("{high:016x}{low:016x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
