use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, Once};
use std::time::Duration;

use crate::engine::events::{Event, EventRef, observers};
use crate::engine::sync::lock;
use crate::engine::time::simulation::{self, Simulation};

const EVENTS_KEPT: usize = 10_000;

/// What has happened in one sandbox.
#[derive(Default)]
pub(crate) struct Recording {
    pub(crate) waits: Mutex<Vec<Duration>>,
    pub(crate) events: Mutex<VecDeque<Event>>,
    pub(crate) fallbacks: AtomicUsize,
}

impl Recording {
    /// From now on, each sandbox records the events of the threads that are in it.
    pub(super) fn start() {
        static ADDED: Once = Once::new();
        ADDED.call_once(|| {
            observers::add(|borrowed, event| {
                if let Some((sandbox, event)) = simulation::current().zip(event) {
                    Self::of(&*sandbox).record(borrowed, event);
                }
            });
        });
    }

    pub(super) fn of(sandbox: &dyn Simulation) -> &Self {
        sandbox.tables().get_or_init(Self::default)
    }

    fn record(&self, borrowed: &EventRef<'_>, event: &Event) {
        if matches!(borrowed, EventRef::End { call, reason, .. } if call.has_fallback && reason.is_giving_up())
        {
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
