use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use super::Event;
use crate::platform::switches::Switch;
use crate::platform::sync::{contain_panic, lock};
use crate::platform::watcher::Watcher;

type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

static LISTENERS: Mutex<Listeners> = Mutex::new(Listeners { by_number: VecDeque::new(), subscribed: 0, copy: None });

struct Listeners {
    by_number: VecDeque<(u64, Listener)>,
    subscribed: u64,
    /// What they run from, outside the lock. The first event after a change makes it.
    copy: Option<Arc<[Listener]>>,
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
    let number = change(|listeners| {
        listeners.subscribed += 1;
        listeners.by_number.push_back((listeners.subscribed, Arc::new(listener)));
        listeners.subscribed
    });
    Subscription(Some(number), PhantomData)
}

/// Keeps a listener subscribed until it is dropped. An event that another thread is delivering may still arrive.
///
/// ```
/// let subscription = retry_runtime::events::subscribe(|event| println!("{event:?}"));
/// drop(subscription);
/// ```
#[must_use = "dropping this unsubscribes the listener; call `detach` to keep it for good"]
// It owns its listener, and has the auto traits that go with that.
pub struct Subscription(Option<u64>, PhantomData<Listener>);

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
        let Some(number) = self.0 else { return };
        change(|Listeners { by_number, .. }| {
            by_number.remove(by_number.binary_search_by_key(&number, |(number, _)| *number).ok()?)
        });
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").finish_non_exhaustive()
    }
}

/// What it removes is dropped after the lock, since a listener's destructor is the user's code.
fn change<R>(edit: impl FnOnce(&mut Listeners) -> R) -> R {
    let mut listeners = lock(&LISTENERS);
    let (result, old_copy) = (edit(&mut listeners), listeners.copy.take());
    Switch::Listeners.set(!listeners.by_number.is_empty());
    drop((listeners, old_copy));
    result
}

pub(super) fn notify(event: &Event) {
    Watcher::Listeners.enter(|| {
        let listeners = {
            let Listeners { by_number, copy, .. } = &mut *lock(&LISTENERS);
            copy.get_or_insert_with(|| by_number.iter().map(|(_, listener)| listener.clone()).collect()).clone()
        };
        listeners.iter().for_each(|listener| contain_panic(|| listener(event)));
    });
}
