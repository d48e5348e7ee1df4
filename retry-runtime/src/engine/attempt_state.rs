//! What the bodies of one call say through their [`Attempt`](super::attempt::Attempt).

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

use super::reading::Reader;
use super::scope::{Commit, Ledger, Progress, Reports};
use super::time::clock::{self, Moment};
use super::time::entropy;

/// It lies beside its call, so that a body can borrow it while the call runs that body. A body may
/// reach it from any thread.
#[derive(Default)]
pub struct AttemptState {
    key: OnceLock<String>,
    is_last: AtomicBool,
    forbids_repeat: AtomicBool,
    /// The number of the latest attempt that has called `skip_commit`, or 0.
    without_commit: AtomicU32,
    /// The function is idempotent, so its own commits and its key stop no retry.
    pub(crate) is_idempotent: bool,
    progress_covers: Progress,
    /// The time of the attempt's latest progress, in nanoseconds, or 0.
    progressed_at: AtomicU64,
    /// Those of the call's scope. They are `None` if no body gets to see this value.
    pub(crate) reports: Option<Arc<Reports>>,
}

impl AttemptState {
    #[inline]
    pub fn new(is_idempotent: bool) -> Self {
        Self::with_reports(is_idempotent, Reports::empty())
    }

    #[inline]
    pub(crate) fn with_reports(is_idempotent: bool, reports: Arc<Reports>) -> Self {
        let mut state = Self::default();
        state.is_idempotent = is_idempotent;
        state.reports = Some(reports);
        state
    }

    /// For a body that works on several items side by side.
    #[inline]
    pub fn progressing_item_by_item(mut self) -> Self {
        self.progress_covers = Progress::OneItem;
        self
    }

    fn change_ledger(&self, change: impl FnOnce(&mut Ledger)) {
        if let Some(reports) = &self.reports {
            reports.change(|contents| change(&mut contents.ledger));
        }
    }

    pub(crate) fn key(&self) -> &str {
        self.key.get_or_init(|| {
            if !self.is_idempotent {
                self.change_ledger(Ledger::draw_key);
            }
            random_uuid()
        })
    }

    pub(crate) fn has_key(&self) -> bool {
        self.key.get().is_some()
    }

    pub fn make_last(&self) {
        self.is_last.store(true, Relaxed);
    }

    pub(crate) fn is_last(&self) -> bool {
        self.is_last.load(Relaxed)
    }

    pub(crate) fn forbid_repeat(&self) {
        self.forbids_repeat.store(true, Relaxed);
    }

    pub(crate) fn forbids_repeat(&self) -> bool {
        self.forbids_repeat.load(Relaxed)
    }

    pub(crate) fn skip_commit_of(&self, attempt: u32) {
        self.without_commit.store(attempt, Relaxed);
    }

    pub(crate) fn skips_commit_of(&self, attempt: u32) -> bool {
        self.without_commit.load(Relaxed) == attempt
    }

    pub(crate) fn committing(&self, classes: Option<Reader>) -> Commit {
        Commit::of_attempt(
            self.reports.clone().filter(|_| !self.is_idempotent),
            classes,
        )
    }

    pub(crate) fn progressed(&self) {
        self.change_ledger(|ledger| ledger.progress(self.progress_covers));
        self.note_progress(clock::now());
    }

    pub(crate) fn note_progress(&self, now: Moment) {
        self.progressed_at.store(now.nanos(), Relaxed);
    }

    /// The time of the attempt's latest progress.
    #[inline]
    pub(crate) fn progress(&self) -> Option<Moment> {
        Some(self.progressed_at.load(Relaxed))
            .filter(|nanos| *nanos != 0)
            .map(Moment::from_nanos)
    }

    /// The next attempt starts without any.
    pub(crate) fn forget_progress(&self) {
        self.progressed_at.store(0, Relaxed);
    }

    /// Whether what the attempt used may have gone into a commit.
    pub(crate) fn may_have_taken_effect(&self) -> bool {
        self.reports
            .as_ref()
            .is_some_and(|reports| reports.ledger().may_have_taken_effect())
    }
}

impl Drop for AttemptState {
    #[inline]
    fn drop(&mut self) {
        if let Some(reports) = self.reports.take() {
            reports.recycle();
        }
    }
}

/// Version 4, variant 1.
fn random_uuid() -> String {
    let high = (entropy::unique() & !0xf000) | 0x4000;
    let low = (entropy::unique() >> 2) | (1 << 63);
    let hex = format!("{high:016x}{low:016x}");
    [
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..],
    ]
    .join("-")
}
