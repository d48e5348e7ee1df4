//! A clock that skips to the next timer once everything else has had its turn.
//!
//! No executor says when it is idle. So one wait, the driver, has itself polled again and again,
//! and moves the clock after enough polls in which no other wait began or ended. The rest are left
//! alone until they are due.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::engine::sync::lock;
use crate::engine::time::clock::Moment;
use crate::engine::time::sleeper::{Timer, yield_once};

/// The driver moves the clock after this many polls, or sooner if in the last `IDLE_POLLS` every
/// call was waiting.
const MOST_POLLS: u32 = 128;
const IDLE_POLLS: u32 = 8;
/// A driver that has not been polled for this long, in real time, has been put aside by its owner.
const STALL: Duration = Duration::from_millis(50);

/// The end, and a serial number.
type TimerId = (Moment, u64);

#[derive(Default)]
pub(crate) struct VirtualClock(Mutex<Timers>);

#[derive(Default)]
struct Timers {
    elapsed: Duration,
    waits: BTreeMap<TimerId, Waker>,
    /// Timeouts. The clock stops at them on its way, but does not set out for them.
    alarms: BTreeMap<TimerId, Waker>,
    serial: u64,
    calls: usize,
    driver: Option<TimerId>,
    /// Since the last change, and since an attempt was last seen running.
    quiet_polls: (u32, u32),
    all_polls: u64,
    has_stalled: bool,
}

impl VirtualClock {
    pub(super) fn now(&self) -> Moment {
        lock(&self.0).now()
    }

    pub(crate) fn advance(&self, by: Duration) {
        let due = lock(&self.0).advance(by);
        due.into_values().for_each(Waker::wake);
    }

    /// Counts a call as it starts (1) and as it ends (-1).
    pub(crate) fn count_call(&self, change: isize) {
        let mut state = lock(&self.0);
        state.calls = state.calls.saturating_add_signed(change);
    }

    /// With `executor_timer`, it is an alarm until that goes off, and a wait from then on.
    pub(super) fn timer(
        self: Arc<Self>,
        duration: Duration,
        executor_timer: Option<Timer>,
    ) -> Timer {
        let mut state = lock(&self.0);
        state.serial += 1;
        let (now, id) = (state.now(), (state.now().plus(duration), state.serial));
        drop(state);
        if id.0 == now {
            Box::pin(yield_once())
        } else {
            Box::pin(VirtualTimer {
                clock: self,
                id,
                executor_timer,
            })
        }
    }

    /// Finds another driver whenever one stalls, for as long as the sandbox lives.
    fn watch(clock: &Weak<Self>) {
        let mut seen_polls = 0;
        while let Some(clock) = clock.upgrade() {
            let mut state = lock(&clock.0);
            let is_stalled = std::mem::replace(&mut seen_polls, state.all_polls) == state.all_polls;
            let waits = if is_stalled && state.driver.take().is_some() {
                state.waits.clone()
            } else {
                BTreeMap::new()
            };
            state.has_stalled |= is_stalled;
            drop(state);
            waits.into_values().for_each(Waker::wake);
            drop(clock);
            std::thread::sleep(STALL);
        }
    }
}

impl Timers {
    fn now(&self) -> Moment {
        Moment::ORIGIN.plus(self.elapsed)
    }

    /// Gives the timers that are then due, to be woken outside the lock.
    fn advance(&mut self, by: Duration) -> BTreeMap<TimerId, Waker> {
        (self.elapsed, self.quiet_polls, self.has_stalled) =
            (self.elapsed.saturating_add(by), (0, 0), false);
        let (now, mut due) = (self.now(), BTreeMap::new());
        for timers in [&mut self.waits, &mut self.alarms] {
            due.extend(std::iter::from_fn(|| {
                Some(
                    timers
                        .first_entry()
                        .filter(|e| e.key().0 <= now)?
                        .remove_entry(),
                )
            }));
        }
        due
    }

    fn drive(&mut self) -> BTreeMap<TimerId, Waker> {
        let idle_polls = if self.calls > self.waits.len() {
            0
        } else {
            self.quiet_polls.1 + 1
        };
        (self.quiet_polls, self.all_polls) =
            ((self.quiet_polls.0 + 1, idle_polls), self.all_polls + 1);
        if self.quiet_polls.0 <= MOST_POLLS && idle_polls <= IDLE_POLLS {
            return BTreeMap::new();
        }
        let next = self
            .waits
            .keys()
            .take(1)
            .chain(self.alarms.keys().take(1))
            .min();
        self.advance(next.map_or(Duration::ZERO, |(end, _)| end.since(self.now())))
    }
}

struct VirtualTimer {
    clock: Arc<VirtualClock>,
    id: TimerId,
    executor_timer: Option<Timer>,
}

impl Future for VirtualTimer {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.executor_timer
            .take_if(|timer| timer.as_mut().poll(cx).is_ready());
        // A waker is someone else's code, so the old ones are declared to outlive the lock.
        let (id, waker, old_alarm, old_wait);
        (id, waker) = (self.id, cx.waker().clone());
        let mut state = lock(&self.clock.0);
        if state.now() >= id.0 {
            return Poll::Ready(());
        }
        old_alarm = state.alarms.remove(&id);
        if self.executor_timer.is_some() {
            state.alarms.insert(id, waker);
            return Poll::Pending;
        }
        old_wait = state.waits.insert(id, waker);
        if old_wait.is_none() || state.driver.is_none() {
            (state.driver, state.quiet_polls) = (Some(id), (0, 0));
        }
        if state.driver == Some(id) {
            let (due, is_first_poll, has_stalled) =
                (state.drive(), state.all_polls == 1, state.has_stalled);
            drop((state, old_alarm));
            due.into_values().for_each(Waker::wake);
            poll_again(cx, has_stalled);
            if is_first_poll {
                let clock = Arc::downgrade(&self.clock);
                let _ = std::thread::Builder::new().spawn(move || VirtualClock::watch(&clock));
            }
        }
        Poll::Pending
    }
}

impl Drop for VirtualTimer {
    fn drop(&mut self) {
        let mut state = lock(&self.clock.0);
        let wakers = (state.waits.remove(&self.id), state.alarms.remove(&self.id));
        if state.now() >= self.id.0 {
            state.quiet_polls = (0, 0);
        }
        let successor = state
            .waits
            .first_key_value()
            .map(|(id, waker)| (*id, waker.clone()));
        let (successor, waker) = successor.filter(|_| state.driver == Some(self.id)).unzip();
        state.driver = state
            .driver
            .filter(|driver| *driver != self.id)
            .or(successor);
        drop((state, wakers));
        waker.into_iter().for_each(Waker::wake);
    }
}

#[cfg_attr(not(feature = "tokio"), expect(unused_variables))]
fn poll_again(cx: &mut Context<'_>, has_stalled: bool) {
    // A task that wakes itself runs dozens of times for each turn of one that is in tokio's
    // `yield_now`.
    #[cfg(feature = "tokio")]
    if !has_stalled && tokio::task::try_id().is_some() {
        let _ = std::pin::pin!(tokio::task::yield_now()).poll(cx);
        return;
    }
    cx.waker().wake_by_ref();
}
