use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::{Event, News};
use crate::sync::lock;

const EVENTS_KEPT: usize = 10_000;

/// What has happened in one sandbox.
#[derive(Default)]
pub(crate) struct Recording {
    pub(crate) waits: Mutex<Vec<Duration>>,
    pub(crate) events: Mutex<VecDeque<Event>>,
    pub(crate) fallbacks: AtomicUsize,
}

impl Recording {
    pub(super) fn record(&self, news: &News<'_>, event: &Event) {
        if matches!(news, News::End(subject, ending) if subject.has_fallback && ending.reason.is_giving_up()) {
            self.fallbacks.fetch_add(1, Relaxed);
        }
        if let Event::Retry { wait, .. } = event {
            lock(&self.waits).push(*wait);
        }
        let mut events = lock(&self.events);
        if events.len() == EVENTS_KEPT {
            events.pop_front();
        }
        events.push_back(event.clone());
    }
}
