//! The seam through which an extension sees every event.

use std::sync::OnceLock;

use super::event::Event;
use super::event_ref::EventRef;

/// The [`Event`] is `None` for what the public stream leaves out.
pub(crate) type Observer = fn(&EventRef<'_>, Option<&Event>);

/// There is room for the statistics, the metrics, a sandbox's recording and one more.
static OBSERVERS: [OnceLock<Observer>; 4] = [const { OnceLock::new() }; 4];
/// The user's listeners come last, so they find an event in the statistics.
static LAST: OnceLock<Observer> = OnceLock::new();
/// It is [`notify_each`], which is so only a part of the programs that add an observer.
static NOTIFY: OnceLock<fn(&EventRef<'_>)> = OnceLock::new();

/// Adds an observer for the life of the process. Its owner sees to it that this happens once.
///
/// Calls only publish their events while `Switch::Observers` is on, or in a simulation.
pub(crate) fn add(observer: Observer) {
    let has_room = OBSERVERS.iter().any(|slot| slot.set(observer).is_ok());
    debug_assert!(has_room, "there are more observers than slots");
    NOTIFY.get_or_init(|| notify_each);
}

pub(super) fn set_last(observer: Observer) {
    LAST.get_or_init(|| observer);
    NOTIFY.get_or_init(|| notify_each);
}

pub(super) fn notify(borrowed: &EventRef<'_>) {
    if let Some(notify) = NOTIFY.get() {
        notify(borrowed);
    }
}

fn notify_each(borrowed: &EventRef<'_>) {
    let event = borrowed.event();
    for observer in OBSERVERS.iter().map_while(OnceLock::get).chain(LAST.get()) {
        observer(borrowed, event.as_ref());
    }
}
