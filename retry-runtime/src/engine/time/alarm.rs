//! The timer that bounds a running attempt. It is set far more often than it goes off.
//!
//! Most attempts end long before their timeout, and the next has the same timeout. So where the host
//! has a [`ReusedTimer`], an attempt that ends leaves that to its thread, and the next takes it as it
//! is. While an attempt has it, it follows the task from thread to thread.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::task::{Context, Poll, Waker, ready};

use super::host::ReusedTimer;
use super::moment::Moment;
use super::sleeper::{Purpose, Timer};
use super::{clock, simulation, timer};

/// A thread keeps this many timers at most.
const MOST_KEPT: usize = 64;

thread_local! {
    /// They all belong to one runtime, apart from those that a task brings from another thread.
    #[allow(clippy::vec_box, reason = "an alarm takes the box, and so is one word of a future")]
    static KEPT: RefCell<Vec<Box<Setting>>> = const { RefCell::new(Vec::new()) };
}

/// It is only set once its attempt has to wait, and its end may then move later.
///
/// It is dropped by hand, so that a call which has not set it only pays for one test.
#[derive(Default)]
pub(crate) struct Alarm(ManuallyDrop<Option<Box<Setting>>>);

enum Setting {
    Reused(ReusedTimer),
    /// For where the host has no timer to reuse. It holds the time that it is set for.
    Fresh(Moment, Timer),
}

impl Alarm {
    #[inline]
    pub(crate) fn is_set(&self) -> bool {
        self.0.is_some()
    }

    #[inline(never)]
    pub(crate) fn unset(&mut self) {
        let mut setting = self.0.take();
        if let Some(Setting::Reused(_)) = setting.as_deref() {
            let _ = KEPT.try_with(|kept| {
                let mut kept = kept.borrow_mut();
                if let Some(setting) = setting.take_if(|_| kept.len() < MOST_KEPT) {
                    kept.push(setting);
                }
            });
        }
    }

    /// Is ready at `end`. `start` is when the time began to count.
    #[inline(never)]
    pub(crate) fn poll(&mut self, start: Moment, end: Moment, cx: &mut Context<'_>) -> Poll<()> {
        if !self.is_set() && !simulation::is_entered() {
            self.0 = ManuallyDrop::new(reused(start, end, cx.waker()));
        }
        if let Some(Setting::Reused(timer)) = self.0.as_deref_mut() {
            if let Some(polled) = timer.poll(end, cx) {
                return polled;
            }
        }
        self.poll_fresh(end, cx)
    }

    /// Progress moves the end on, often with every item. The timer follows once it has gone off.
    #[cold]
    fn poll_fresh(&mut self, end: Moment, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            if let Some(Setting::Fresh(set_for, timer)) = self.0.as_deref_mut() {
                ready!(timer.as_mut().poll(cx));
                if *set_for >= end {
                    return Poll::Ready(());
                }
            }
            let timer = timer::start(Purpose::Timeout, end.since(clock::now()));
            *self.0 = Some(Box::new(Setting::Fresh(end, timer)));
        }
    }
}

/// A timer that goes off at `end` or a little before. `None` where the host has none to reuse.
#[inline]
fn reused(start: Moment, end: Moment, waker: &Waker) -> Option<Box<Setting>> {
    let mut kept = KEPT.try_with(|kept| kept.borrow_mut().pop()).ok().flatten();
    if let Some(Setting::Reused(timer)) = kept.as_deref_mut() {
        if timer.serves(waker) {
            timer.fit(start, end)?;
            return kept;
        }
    }
    in_place_of(kept, end)
}

#[cold]
fn in_place_of(unfit: Option<Box<Setting>>, end: Moment) -> Option<Box<Setting>> {
    if unfit.is_some() {
        // The thread has left that runtime, and the rest would keep it alive.
        drop(KEPT.try_with(RefCell::take));
    }
    Some(Box::new(Setting::Reused(ReusedTimer::new(end)?)))
}

impl Drop for Alarm {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_set() {
            self.unset();
        }
    }
}
