use std::cell::Cell;
use std::fmt;
use std::sync::{Arc, Mutex};

use super::Event;
use crate::platform::nesting;
use crate::platform::switches::Switch;
use crate::platform::sync::{contain_panic, lock};

type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

/// Replaced whole on each change, so that listeners run from a copy, outside the lock.
static LISTENERS: Mutex<Option<Arc<[Listener]>>> = Mutex::new(None);

thread_local! {
    static IN_LISTENER: Cell<bool> = const { Cell::new(false) };
}

/// Calls `listener` with every event in the process, until the result is dropped.
///
/// It runs on the thread of the call and under no lock, so keep it short. A panic in it is caught. It may call
/// `#[retry]` functions; their events are logged and counted, but not passed to listeners, which would never end.
///
/// ```
/// use retry_runtime::{Breaker, events};
///
/// let (sender, seen) = std::sync::mpsc::channel();
/// let _subscription = events::subscribe(move |event| sender.send(event.clone()).unwrap());
/// Breaker::named("db").force_open();
/// assert!(matches!(seen.recv(), Ok(events::Event::Breaker { .. })));
/// ```
pub fn subscribe(listener: impl Fn(&Event) + Send + Sync + 'static) -> Subscription {
    let listener: Listener = Arc::new(listener);
    change(|listeners| listeners.push(listener.clone()));
    Subscription(Some(listener))
}

/// Keeps a listener subscribed until it is dropped. An event that another thread is delivering may still arrive.
///
/// ```
/// let subscription = retry_runtime::events::subscribe(|event| println!("{event:?}"));
/// drop(subscription);
/// ```
#[must_use = "dropping this unsubscribes the listener; call `detach` to keep it for good"]
pub struct Subscription(Option<Listener>);

impl Subscription {
    /// Leaves the listener subscribed for the life of the process.
    ///
    /// ```
    /// retry_runtime::events::subscribe(|event| println!("{event:?}")).detach();
    /// ```
    pub fn detach(mut self) {
        self.0 = None;
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        // Our own reference outlives the lock, so the listener's destructor never runs under it.
        if let Some(own) = &self.0 {
            change(|listeners| listeners.retain(|listener| !Arc::ptr_eq(listener, own)));
        }
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").finish_non_exhaustive()
    }
}

fn change(edit: impl FnOnce(&mut Vec<Listener>)) {
    let mut current = lock(&LISTENERS);
    let mut listeners = current.as_deref().unwrap_or_default().to_vec();
    edit(&mut listeners);
    Switch::Listeners.set(!listeners.is_empty());
    *current = Some(listeners.into());
}

pub(super) fn notify(event: &Event) {
    if IN_LISTENER.get() {
        return;
    }
    let listeners = lock(&LISTENERS).clone();
    IN_LISTENER.set(true);
    for listener in listeners.as_deref().unwrap_or_default() {
        contain_panic(|| nesting::outside(|| listener(event)));
    }
    IN_LISTENER.set(false);
}
