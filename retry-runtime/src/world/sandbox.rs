//! The virtual world behind `testing::Sandbox`, and which thread is in which.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use super::Registry;
use super::clock::Moment;
use super::switches::Switch;
use super::sync::lock;
use super::timer::{Timer, yield_once};
use crate::call::nesting;
use crate::events::Event;

const EVENTS_KEPT: usize = 10_000;

pub(crate) struct World {
    pub(super) registry: Registry,
    state: Mutex<State>,
}

struct State {
    now: Moment,
    rng: Xoshiro256PlusPlus,
    waits: Vec<Duration>,
    events: VecDeque<Event>,
    /// Timeouts to check again when the clock moves.
    alarms: Vec<Waker>,
}

thread_local! {
    static ENTERED: RefCell<Vec<Arc<World>>> = const { RefCell::new(Vec::new()) };
}

static ENTRIES_IN_PROCESS: Mutex<usize> = Mutex::new(0);

#[inline]
pub(crate) fn current() -> Option<Arc<World>> {
    if !Switch::Sandboxes.is_on() {
        return None;
    }
    ENTERED.try_with(|entered| entered.borrow().last().cloned()).ok().flatten()
}

impl World {
    pub(crate) fn new(seed: u64) -> Arc<Self> {
        let rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let state = State { now: Moment::ORIGIN, rng, waits: Vec::new(), events: VecDeque::new(), alarms: Vec::new() };
        Arc::new(Self { registry: Registry::new(), state: Mutex::new(state) })
    }

    pub(crate) fn enter(self: &Arc<Self>) {
        let _ = ENTERED.try_with(|entered| entered.borrow_mut().push(self.clone()));
        let mut entries = lock(&ENTRIES_IN_PROCESS);
        *entries += 1;
        Switch::Sandboxes.set(true);
    }

    pub(crate) fn leave(self: &Arc<Self>) {
        // Guards may be dropped in any order.
        let _ = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            entered.iter().rposition(|world| Arc::ptr_eq(world, self)).map(|index| entered.remove(index))
        });
        let mut entries = lock(&ENTRIES_IN_PROCESS);
        *entries -= 1;
        Switch::Sandboxes.set(*entries > 0);
    }

    pub(crate) fn now(&self) -> Moment {
        lock(&self.state).now
    }

    pub(crate) fn advance(&self, by: Duration) {
        self.move_clock(|now| now.plus(by));
    }

    /// Never goes back, so waits that overlap share their time.
    pub(super) fn move_to(&self, moment: Moment) {
        self.move_clock(|now| now.max(moment));
    }

    fn move_clock(&self, moved: impl FnOnce(Moment) -> Moment) {
        let alarms = {
            let mut state = lock(&self.state);
            state.now = moved(state.now);
            std::mem::take(&mut state.alarms)
        };
        alarms.into_iter().for_each(Waker::wake);
    }

    pub(super) async fn sleep_until(self: Arc<Self>, end: Moment) {
        yield_once().await;
        // Stop at the timeout of an enclosing attempt, which then drops this future.
        if let Some(cutoff) = nesting::enclosing().cutoff.filter(|cutoff| *cutoff < end) {
            self.move_to(cutoff);
            yield_once().await;
        }
        self.move_to(end);
    }

    /// Ends when this clock reaches `end`, or when the executor's own timer does.
    pub(super) fn alarm(self: Arc<Self>, end: Moment, mut executor_timer: Timer) -> impl Future<Output = ()> {
        poll_fn(move |cx| {
            if executor_timer.as_mut().poll(cx).is_ready() {
                self.move_to(end);
            }
            let waker = cx.waker().clone();
            let mut state = lock(&self.state);
            if state.now >= end {
                return Poll::Ready(());
            }
            if !state.alarms.iter().any(|known| known.will_wake(&waker)) {
                state.alarms.push(waker);
            }
            Poll::Pending
        })
    }

    pub(super) fn random(&self) -> u64 {
        lock(&self.state).rng.next_u64()
    }

    pub(crate) fn record(&self, event: &Event) {
        let mut state = lock(&self.state);
        if let Event::Retry { wait, .. } = event {
            state.waits.push(*wait);
        }
        if state.events.len() == EVENTS_KEPT {
            state.events.pop_front();
        }
        state.events.push_back(event.clone());
    }

    pub(crate) fn waits(&self) -> Vec<Duration> {
        lock(&self.state).waits.clone()
    }

    pub(crate) fn events(&self) -> Vec<Event> {
        lock(&self.state).events.iter().cloned().collect()
    }
}
