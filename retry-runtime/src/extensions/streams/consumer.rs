//! Measures how long a stream's consumer leaves it unpolled after it was woken. That is no silence
//! of the source.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use crate::engine::guard::{Grace, Guard, Interruption};
use crate::engine::sync::lock;
use crate::engine::time::host;

#[derive(Default)]
pub struct Consumer {
    waker: Mutex<Option<Waker>>,
    /// By the host's clock, in nanoseconds. It is the first wake since the last poll, or 0.
    woken_at: AtomicU64,
    /// In nanoseconds, before the present poll.
    absence: AtomicU64,
}

impl Consumer {
    /// For a poll that is pending.
    pub(super) fn wake_next(&self, consumer: &Waker) {
        let waker = consumer.clone();
        let _former = lock(&self.waker).replace(waker);
        if self.woken_at.load(Relaxed) != 0 {
            consumer.wake_by_ref();
        }
    }

    #[inline]
    pub(super) fn note_poll(&self) {
        let woken_at = self.woken_at.load(Relaxed);
        self.absence.store(
            if woken_at == 0 {
                0
            } else {
                self.end_absence(woken_at)
            },
            Relaxed,
        );
    }

    #[cold]
    fn end_absence(&self, woken_at: u64) -> u64 {
        self.woken_at.store(0, Relaxed);
        host::now().nanos().saturating_sub(woken_at)
    }
}

impl Guard for Arc<Consumer> {
    #[inline]
    fn poll_cutoff(&mut self, grace: &mut Grace, _: &mut Context<'_>) -> Poll<Interruption> {
        grace.unpolled = Duration::from_nanos(self.absence.swap(0, Relaxed));
        Poll::Pending
    }

    fn another(&self) -> Self {
        self.clone()
    }
}

impl Wake for Consumer {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let _ = self
            .woken_at
            .compare_exchange(0, host::now().nanos(), Relaxed, Relaxed);
        let waker = lock(&self.waker).take();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}
