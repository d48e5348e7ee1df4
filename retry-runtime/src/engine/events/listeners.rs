use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::event::Event;
use super::event_ref::EventRef;
use super::observers;
use crate::engine::scope::onlooker::Onlooker;
use crate::engine::switches::Switch;
use crate::engine::sync::{ReadMostly, contain_panic};

/// With their numbers, in the order in which they subscribed.
type Listeners = Vec<(u64, Arc<dyn Fn(&Event) + Send + Sync>)>;

static LISTENERS: ReadMostly<Listeners> = ReadMostly::new(Vec::new());

/// Calls `listener` with every event in the process, until the result is dropped.
///
/// It runs on the thread of the call and under no lock, so keep it short. A panic in it is caught.
/// It may call `#[retry]` functions; their events are logged and counted, but not passed to
/// listeners, which would never end.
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
    static SUBSCRIBED: AtomicU64 = AtomicU64::new(0);
    observers::set_last(notify);
    let number = SUBSCRIBED.fetch_add(1, Relaxed);
    change(|listeners| listeners.push((number, Arc::new(listener))));
    Subscription(Some(number))
}

/// Keeps a listener subscribed until it is dropped. An event that another thread is delivering may
/// still arrive.
///
/// ```
/// let subscription = retry_runtime::events::subscribe(|event| println!("{event:?}"));
/// drop(subscription);
/// ```
#[must_use = "dropping this unsubscribes the listener; call `detach` to keep it for good"]
#[derive(Debug)]
pub struct Subscription(Option<u64>);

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
        if let Some(number) = self.0 {
            change(|listeners| {
                let index = listeners.iter().position(|(other, _)| *other == number)?;
                Some(listeners.remove(index))
            });
        }
    }
}

/// What it removes is dropped after the lock, since a listener's destructor is the user's code.
fn change<R>(edit: impl FnOnce(&mut Listeners) -> R) -> R {
    LISTENERS.change(|listeners| {
        let removed = edit(listeners);
        Switch::Listeners.set(!listeners.is_empty());
        removed
    })
}

fn notify(_: &EventRef<'_>, event: Option<&Event>) {
    let Some(event) = event.filter(|_| Switch::Listeners.is_on()) else {
        return;
    };
    Onlooker::Listeners.enter(|| {
        LISTENERS.read(|all| {
            for (_, listener) in all {
                contain_panic(|| listener(event));
            }
        })
    });
}
