use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use super::Event;
use crate::sync::lock;

const EVENTS_KEPT: usize = 10_000;

/// What has happened in one sandbox.
#[derive(Default)]
pub(crate) struct Recording {
    pub(crate) waits: Mutex<Vec<Duration>>,
    pub(crate) events: Mutex<VecDeque<Event>>,
}

impl Recording {
    pub(super) fn record(&self, event: &Event) {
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
