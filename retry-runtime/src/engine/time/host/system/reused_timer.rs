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
        // The task that has polled it last.
        task: Option<task::Id>,
        // The waker that it holds. Most tasks only come once, so this is noted from their second
        // poll.
        waker: Option<Waker>,
    }
}

/// It belongs to its attempt, and so follows its task from thread to thread.
pub(crate) struct ReusedTimer(Pin<Box<Registered>>);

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
        if end
            .nanos()
            .checked_sub(timer.set_for.nanos())
            .is_none_or(|early| early > most_early)
        {
            timer.as_mut().set_to(end)?;
        }
        Some(Self(timer))
    }

    /// Is ready at `end`. Gives `None` if the runtime has shut down.
    #[inline]
    pub(crate) fn poll(&mut self, end: Moment, cx: &mut Context<'_>) -> Option<Poll<()>> {
        if self.0.will_wake(cx.waker()) {
            Some(Poll::Pending)
        } else {
            self.0.as_mut().poll_until(end, cx)
        }
    }

    #[inline]
    pub(crate) fn keep_for_next_attempt(self) {
        let mut timer = Some(self.0);
        let _ = KEPT.try_with(|kept| {
            let mut kept = kept.borrow_mut();
            if let Some(timer) = timer.take_if(|_| kept.len() < MOST_KEPT) {
                kept.push(timer);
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
        Some(Box::pin(Self {
            sleep,
            set_for: end,
            runtime: handle.id(),
            task: None,
            waker: None,
        }))
    }

    /// A task with the same waker is still in the same runtime.
    #[inline]
    fn wakes_this_task(&self, waker: &Waker) -> bool {
        self.will_wake(waker) && self.task == task::try_id()
    }

    /// Whether a poll with this waker would change nothing.
    #[inline]
    fn will_wake(&self, waker: &Waker) -> bool {
        let has_waker = self
            .waker
            .as_ref()
            .is_some_and(|held| held.will_wake(waker));
        has_waker && !self.sleep.is_elapsed()
    }

    fn poll_until(mut self: Pin<&mut Self>, end: Moment, cx: &mut Context<'_>) -> Option<Poll<()>> {
        while tokio_timer::poll(self.as_mut().project().sleep, cx)?.is_ready() {
            if self.set_for >= end {
                return Some(Poll::Ready(()));
            }
            self.as_mut().set_to(end)?;
        }
        let (this, task) = (self.project(), task::try_id());
        *this.waker = (task.is_some() && task == *this.task).then(|| cx.waker().clone());
        *this.task = task;
        Some(Poll::Pending)
    }

    #[cold]
    fn set_to(self: Pin<&mut Self>, end: Moment) -> Option<()> {
        let this = self.project();
        this.sleep.reset(instant_of(end)?);
        *this.set_for = end;
        *this.waker = None;
        Some(())
    }
}
