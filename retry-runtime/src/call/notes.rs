//! What the bodies of one call say through their [`Attempt`](super::attempt::Attempt).

#![allow(missing_docs, missing_debug_implementations, reason = "public only to generated code")]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

#[cfg(feature = "chaos")]
use crate::chaos::strike::Point;
use crate::scope::{Classes, Commit, Ledger, Progress, Reports};
#[cfg(feature = "chaos")]
use crate::sync::lock;
use crate::time::clock::{self, Moment};
use crate::time::entropy;

#[derive(Default)]
pub struct Notes {
    key: OnceLock<String>,
    is_last: AtomicBool,
    forbids_repeat: AtomicBool,
    /// The number of the latest attempt that has called `skip_commit`, or 0.
    without_commit: AtomicU32,
    /// The function is idempotent, so its own commits and its key stop no retry.
    pub(super) is_idempotent: bool,
    pub(super) progress_covers: Progress,
    /// The time of the attempt's latest progress, in nanoseconds, or 0.
    progressed_at: AtomicU64,
    /// Those of the call's scope. A body can reach them from any thread, so they are made before it runs.
    pub(super) reports: Option<Arc<Reports>>,
    #[cfg(feature = "chaos")]
    fault: std::sync::Mutex<Option<Point>>,
    #[cfg(feature = "chaos")]
    was_at_commit: AtomicBool,
}

impl Notes {
    pub(super) fn start_anew(&mut self) {
        self.is_idempotent = std::mem::take(self).is_idempotent;
    }

    fn change_ledger(&self, change: impl FnOnce(&mut Ledger)) {
        if let Some(reports) = &self.reports {
            reports.change(|contents| change(&mut contents.ledger));
        }
    }

    pub(super) fn key(&self) -> &str {
        self.key.get_or_init(|| {
            if !self.is_idempotent {
                self.change_ledger(Ledger::draw_key);
            }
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

    pub(super) fn skip_commit_of(&self, attempt: u32) {
        self.without_commit.store(attempt, Relaxed);
    }

    pub(super) fn skips_commit_of(&self, attempt: u32) -> bool {
        self.without_commit.load(Relaxed) == attempt
    }

    pub(super) fn committing(&self, classes: Classes) -> Commit {
        Commit::of_attempt(self.reports.clone().filter(|_| !self.is_idempotent), classes)
    }

    pub(super) fn progressed(&self) {
        self.change_ledger(|ledger| ledger.progress(self.progress_covers));
        self.note_progress(clock::now());
    }

    pub(super) fn note_progress(&self, now: Moment) {
        self.progressed_at.store(now.nanos(), Relaxed);
    }

    /// The time of the attempt's latest progress.
    #[inline]
    pub(super) fn progress(&self) -> Option<Moment> {
        Some(self.progressed_at.load(Relaxed)).filter(|nanos| *nanos != 0).map(Moment::from_nanos)
    }

    /// Ends the attempt, and says whether it has progressed.
    pub(super) fn take_progress(&self) -> bool {
        self.progressed_at.swap(0, Relaxed) != 0
    }

    /// Whether what the attempt used may have gone into a commit.
    pub(crate) fn may_have_taken_effect(&self) -> bool {
        self.reports.as_ref().is_some_and(|reports| reports.ledger().may_have_taken_effect())
    }
}

impl Drop for Notes {
    #[inline]
    fn drop(&mut self) {
        if let Some(reports) = self.reports.take() {
            reports.recycle();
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
    pub(super) fn meets_fault(&self) -> bool {
        self.was_at_commit.store(true, Relaxed);
        let point = *lock(&self.fault);
        // After the body, it is the reply to the commit that gets lost.
        if matches!(point, Some(Point::InCommit | Point::AfterBody)) {
            self.committing(|_| None).in_doubt();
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
