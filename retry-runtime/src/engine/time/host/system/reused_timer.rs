//! A tokio timer that stays registered from one attempt to the next.
//!
//! Registering a timer and removing it each take a lock that all of a runtime's threads share, and
//! cost more than the rest of a call. Most attempts end long before their timeout, and the next has
//! the same timeout. So an attempt that ends leaves its timer to its thread, and the next takes it
//! as it is. Such a timer may go off a little early, and is then set again. It is never late.
//!
//! Two rules keep that safe:
//!
//! - A timer only serves the runtime that made it. Another runtime may not be running at all.
//! - No timer is kept where the clock can be paused, since a paused clock jumps to the next timer
//!   even if nobody waits for it.

use std::cell::RefCell;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use tokio::runtime::{self, Handle, RuntimeFlavor};
use tokio::task;
use tokio::time::Sleep;

use super::clock::{CAN_BE_PAUSED, instant_of};
use super::tokio_timer;
use crate::engine::time::moment::Moment;

/// A thread keeps this many timers at most.
const MOST_KEPT: usize = 64;
/// A timer is set again if it would go off early by more than this part of the time.
const EARLY_BY_ONE_IN: u64 = 8;

thread_local! {
    /// They all belong to one runtime, apart from those that a task brings from another thread.
    static KEPT: RefCell<Vec<Pin<Box<Registered>>>> = const { RefCell::new(Vec::new()) };
}

pin_project_lite::pin_project! {
    struct Registered {
        #[pin]
        sleep: Sleep,
        set_for: Moment,
        runtime: runtime::Id,
        // The task that has polled it last, and the waker that it holds since then.
        polled_by: Option<(task::Id, Waker)>,
    }
}

/// It belongs to its attempt, and so follows its task from thread to thread. It only holds `None`
/// while it is being dropped.
pub(crate) struct ReusedTimer(Option<Pin<Box<Registered>>>);

impl ReusedTimer {
    /// A timer that goes off at `end` or a little before. `None` outside a runtime, and where no
    /// timer may be kept.
    #[inline]
    pub(crate) fn take(start: Moment, end: Moment, waker: &Waker) -> Option<Self> {
        let kept = KEPT.try_with(|kept| kept.borrow_mut().pop()).ok().flatten();
        let mut timer = match kept {
            // Asking for the runtime writes to a count that all its threads share.
            Some(timer) if timer.wakes_this_task(waker) => timer,
            kept => Registered::of_this_runtime(kept, end)?,
        };
        let most_early = end.nanos().saturating_sub(start.nanos()) / EARLY_BY_ONE_IN;
        if end.nanos().checked_sub(timer.set_for.nanos()).is_none_or(|early| early > most_early) {
            timer.as_mut().set_to(end)?;
        }
        Some(Self(Some(timer)))
    }

    /// Is ready at `end`. Gives `None` if the runtime has shut down.
    #[inline]
    pub(crate) fn poll(&mut self, end: Moment, cx: &mut Context<'_>) -> Option<Poll<()>> {
        let timer = self.0.as_mut()?;
        if timer.will_wake(cx.waker()) {
            return Some(Poll::Pending);
        }
        let polled = timer.as_mut().poll_until(end, cx);
        if polled.is_none() {
            self.0 = None;
        }
        polled
    }
}

impl Drop for ReusedTimer {
    fn drop(&mut self) {
        let _ = KEPT.try_with(|kept| {
            let mut kept = kept.borrow_mut();
            if kept.len() < MOST_KEPT {
                kept.extend(self.0.take());
            }
        });
    }
}

impl Registered {
    /// Gives `kept` if that belongs to the current runtime, and else a new timer.
    fn of_this_runtime(kept: Option<Pin<Box<Self>>>, end: Moment) -> Option<Pin<Box<Self>>> {
        let handle = Handle::try_current().ok()?;
        match kept {
            Some(timer) if timer.runtime == handle.id() => return Some(timer),
            // The thread has gone on to another runtime, and the rest would keep the old one alive.
            Some(_) => drop(KEPT.try_with(RefCell::take)),
            None => {}
        }
        if CAN_BE_PAUSED && handle.runtime_flavor() == RuntimeFlavor::CurrentThread {
            return None;
        }
        let sleep = tokio::time::sleep_until(instant_of(end)?);
        Some(Box::pin(Self { sleep, set_for: end, runtime: handle.id(), polled_by: None }))
    }

    /// A task with the same waker is still in the same runtime.
    #[inline]
    fn wakes_this_task(&self, waker: &Waker) -> bool {
        self.will_wake(waker) && self.polled_by.as_ref().map(|(task, _)| *task) == task::try_id()
    }

    /// Whether a poll with this waker would change nothing.
    #[inline]
    fn will_wake(&self, waker: &Waker) -> bool {
        let has_waker = self.polled_by.as_ref().is_some_and(|(_, held)| held.will_wake(waker));
        has_waker && !self.sleep.is_elapsed()
    }

    fn poll_until(mut self: Pin<&mut Self>, end: Moment, cx: &mut Context<'_>) -> Option<Poll<()>> {
        while tokio_timer::poll(self.as_mut().project().sleep, cx)?.is_ready() {
            if self.set_for >= end {
                return Some(Poll::Ready(()));
            }
            self.as_mut().set_to(end)?;
        }
        *self.project().polled_by = task::try_id().map(|task| (task, cx.waker().clone()));
        Some(Poll::Pending)
    }

    #[cold]
    fn set_to(self: Pin<&mut Self>, end: Moment) -> Option<()> {
        let this = self.project();
        this.sleep.reset(instant_of(end)?);
        *this.set_for = end;
        *this.polled_by = None;
        Some(())
    }
}
