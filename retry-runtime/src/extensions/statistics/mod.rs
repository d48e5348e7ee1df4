//! The figures of each function. What reads and prints them is `#[inline]`, so that only a program
//! that does so compiles it.

mod counters;
pub(crate) mod snapshot;
mod table;

use std::sync::{Arc, Once};

use counters::Counters;
use snapshot::FunctionStats;

use crate::engine::events::{Event, EventRef, observers};
use crate::engine::switches::Switch;
use crate::engine::sync::ByName;

static FUNCTIONS: ByName<Arc<Counters>> = ByName::new();

pub(crate) fn enable() {
    static ADDED: Once = Once::new();
    ADDED.call_once(|| observers::add(record));
    Switch::Observers.set(true);
}

fn record(borrowed: &EventRef<'_>, event: Option<&Event>) {
    let Some((site, event)) = borrowed.site().zip(event) else {
        return;
    };
    // The site keeps its counters, to spare each call a look-up by name.
    let by_name = || FUNCTIONS.get_or_create(site.name(), || Arc::new(Counters::new(site.name())));
    site.attachments.get_or_init(by_name).record(event);
}

#[inline]
pub(crate) fn functions() -> Vec<FunctionStats> {
    FUNCTIONS
        .all()
        .iter()
        .map(|counters| counters.read())
        .collect()
}
