//! Measures how long a stream's consumer leaves it unpolled after it was woken. That is no silence of the source.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};
use std::time::Duration;

use crate::sync::lock;
use crate::time::host;

#[derive(Default)]
pub(super) struct Attendance {
    consumer: Mutex<Option<Waker>>,
    /// By the host's clock, in nanoseconds. It is the first wake since the last poll, or 0.
    woken_at: AtomicU64,
    /// In nanoseconds, before the present poll.
    absence: AtomicU64,
}

impl Attendance {
    /// For a poll that is pending.
    pub(super) fn wake_next(&self, consumer: &Waker) {
        let waker = consumer.clone();
        let _former = lock(&self.consumer).replace(waker);
        if self.woken_at.load(Relaxed) != 0 {
            consumer.wake_by_ref();
        }
    }

    #[inline]
    pub(super) fn note_poll(&self) {
        let woken_at = self.woken_at.load(Relaxed);
        self.absence.store(if woken_at == 0 { 0 } else { self.end_absence(woken_at) }, Relaxed);
    }

    #[cold]
    fn end_absence(&self, woken_at: u64) -> u64 {
        self.woken_at.store(0, Relaxed);
        host::now().nanos().saturating_sub(woken_at)
    }

    pub(super) fn take_absence(&self) -> Duration {
        Duration::from_nanos(self.absence.swap(0, Relaxed))
    }
}

impl Wake for Attendance {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let _ = self.woken_at.compare_exchange(0, host::now().nanos(), Relaxed, Relaxed);
        let consumer = lock(&self.consumer).take();
        consumer.into_iter().for_each(Waker::wake);
    }
}
