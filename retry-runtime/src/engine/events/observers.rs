//! The seam through which an extension sees every event.

use std::sync::OnceLock;

use super::event::Event;
use super::event_ref::EventRef;

/// The [`Event`] is `None` for what the public stream leaves out.
pub(crate) type Observer = fn(&EventRef<'_>, Option<&Event>);

/// There is room for the statistics, the metrics, a sandbox's recording and one more.
static OBSERVERS: [OnceLock<Observer>; 4] = [const { OnceLock::new() }; 4];

/// Adds an observer for the life of the process. Its owner sees to it that this happens once.
///
/// Calls only publish their events while `Switch::Observers` is on, or in a simulation.
pub(crate) fn add(observer: Observer) {
    let has_room = OBSERVERS.iter().any(|slot| slot.set(observer).is_ok());
    debug_assert!(has_room, "there are more observers than slots");
}

pub(super) fn notify(borrowed: &EventRef<'_>, event: Option<&Event>) {
    for observer in OBSERVERS.iter().map_while(OnceLock::get) {
        observer(borrowed, event);
    }
}
