//! What an attempt hears from the calls inside it.

use std::any::Any;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use super::FunctionId;
use crate::sync::lock;

/// Only the latest few can be the error that the attempt then returns.
const SILENCED_KEPT: usize = 8;

#[derive(Clone, Default)]
pub(crate) struct Heard {
    pub(crate) marks: Marks,
    /// The functions that gave up, each once.
    gave_up: Vec<FunctionId>,
    /// Those, and the ones that were dropped between their retries.
    failing: Vec<FunctionId>,
    /// What calls would have retried, had they not been told to run once. Only `call` knows their type.
    silenced: Vec<Arc<dyn Any + Send + Sync>>,
    mailboxes: Vec<Mailbox>,
    pub(crate) were_refused: bool,
    /// One was dropped in a limiter's queue.
    pub(crate) were_queued: bool,
    /// One was dropped with a limiter's permit.
    pub(crate) were_running: bool,
}

/// What may have taken effect. The counts are changes, so that they add up in any order.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Marks {
    /// Commits, keyed calls and tasks that have begun and not ended.
    pub(crate) running: i64,
    pub(crate) doubts: i64,
    pub(crate) latest_doubt: Stamp,
    pub(crate) latest_commit: Stamp,
}

/// Orders commits, doubts and progress, on whichever thread. The default is before them all.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(u64);

/// Where the tasks and threads that carry an attempt's context leave their news.
#[derive(Clone)]
struct Mailbox {
    heard: Arc<Mutex<Heard>>,
    carrier: Weak<Carrier>,
}

/// A mailbox as its senders hold it. While one does, more may come.
#[derive(Default)]
pub(crate) struct Carrier(Arc<Mutex<Heard>>);

static LATEST_STAMP: AtomicU64 = AtomicU64::new(0);

impl Stamp {
    pub(crate) fn now() -> Self {
        Self(LATEST_STAMP.fetch_add(1, Relaxed) + 1)
    }

    /// Before all that is yet to come. It writes nothing.
    #[inline]
    pub(crate) fn latest() -> Self {
        Self(LATEST_STAMP.load(Relaxed))
    }
}

impl Marks {
    pub(crate) fn add(&mut self, more: Self) {
        self.running += more.running;
        self.doubts += more.doubts;
        self.latest_doubt = self.latest_doubt.max(more.latest_doubt);
        self.latest_commit = self.latest_commit.max(more.latest_commit);
    }

    pub(crate) fn add_doubt(&mut self) {
        self.doubts += 1;
        self.latest_doubt = Stamp::now();
    }

    pub(crate) fn is_any(&self) -> bool {
        self.running > 0 || self.doubts > 0 || self.latest_commit > Stamp::default()
    }
}

impl Carrier {
    pub(super) fn gathered(&self) -> Heard {
        let heard = lock(&self.0).clone();
        heard.gathered()
    }

    pub(crate) fn post(&self, news: &Heard) {
        lock(&self.0).add(news);
    }
}

impl Heard {
    pub(crate) fn add(&mut self, more: &Self) {
        self.add_all_but_mailboxes(more);
        more.mailboxes.iter().for_each(|mailbox| self.add_mailbox(mailbox.clone()));
    }

    fn add_all_but_mailboxes(&mut self, more: &Self) {
        self.marks.add(more.marks);
        more.gave_up.iter().for_each(|function| self.note_gave_up(*function));
        more.failing.iter().for_each(|function| self.note_failing(*function));
        more.silenced.iter().for_each(|silenced| self.note_silenced(silenced.clone()));
        self.were_refused |= more.were_refused;
        self.were_queued |= more.were_queued;
        self.were_running |= more.were_running;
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

    pub(crate) fn note_silenced(&mut self, silenced: Arc<dyn Any + Send + Sync>) {
        if self.silenced.len() == SILENCED_KEPT {
            self.silenced.remove(0);
        }
        self.silenced.push(silenced);
    }

    pub(crate) fn gave_up(&self) -> &[FunctionId] {
        &self.gave_up
    }

    pub(crate) fn failing(&self) -> &[FunctionId] {
        &self.failing
    }

    /// The latest first.
    pub(crate) fn silenced<T: 'static>(&self) -> impl Iterator<Item = &T> {
        self.silenced.iter().rev().filter_map(|silenced| silenced.downcast_ref())
    }

    pub(crate) fn open_mailbox(&mut self) -> Arc<Carrier> {
        let carrier = Arc::<Carrier>::default();
        self.add_mailbox(Mailbox { heard: carrier.0.clone(), carrier: Arc::downgrade(&carrier) });
        carrier
    }

    /// Those that are finished make room first, so that a long attempt holds only as many as are in use.
    fn add_mailbox(&mut self, mailbox: Mailbox) {
        if self.mailboxes.len() == self.mailboxes.capacity() {
            self.mailboxes = self.empty_mailboxes(Mailbox::is_finished);
            self.mailboxes.reserve(self.mailboxes.len());
        }
        self.mailboxes.push(mailbox);
    }

    /// Takes in the news of those that `is_due`, and gives the rest.
    fn empty_mailboxes(&mut self, mut is_due: impl FnMut(&Mailbox) -> bool) -> Vec<Mailbox> {
        let mut rest = Vec::new();
        while let Some(mailbox) = self.mailboxes.pop() {
            if is_due(&mailbox) {
                let inside = lock(&mailbox.heard);
                self.add_all_but_mailboxes(&inside);
                self.mailboxes.extend_from_slice(&inside.mailboxes);
            } else {
                rest.push(mailbox);
            }
        }
        rest
    }

    /// With all that its tasks and threads have sent so far. One that is unfinished counts as running.
    pub(crate) fn gathered(&self) -> Self {
        let (mut all, mut unfinished) = (self.clone(), 0);
        all.empty_mailboxes(|mailbox| {
            unfinished += i64::from(!mailbox.is_finished());
            true
        });
        all.marks.running += unfinished;
        all
    }

    pub(crate) fn has_marks(&self) -> bool {
        self.marks.is_any() || !self.mailboxes.is_empty() && self.gathered().marks.is_any()
    }

    pub(crate) fn without_marks(self) -> Self {
        Self { marks: Marks::default(), mailboxes: Vec::new(), ..self }
    }
}

impl Mailbox {
    fn is_finished(&self) -> bool {
        self.carrier.strong_count() == 0
    }
}
