//! A tokio timer that stays registered from one attempt to the next.
//!
//! Registering a timer and removing it each take a lock that all of a runtime's threads share, and
//! cost more than the rest of a call. A timer that an earlier attempt has set may go off a little
//! early, and is then set again. It is never late.
//!
//! Two rules keep that safe:
//!
//! - A timer only serves the runtime that made it. Another runtime may not be running at all.
//! - No timer is kept where the clock can be paused, since a paused clock jumps to the next timer
//!   even if nobody waits for it.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use tokio::runtime::{self, Handle, RuntimeFlavor};
use tokio::task;
use tokio::time::Sleep;

use super::clock::{CAN_BE_PAUSED, instant_of};
use super::tokio_timer;
use crate::engine::time::moment::Moment;

/// A timer is set again if it would go off early by more than this part of the time.
const EARLY_BY_ONE_IN: u64 = 8;

pub(crate) struct ReusedTimer {
    sleep: Pin<Box<Sleep>>,
    set_for: Moment,
    runtime: runtime::Id,
    /// The task that has polled it last.
    task: Option<task::Id>,
    /// The waker that it holds. Most tasks only come once, so this is noted from their second poll.
    waker: Option<Waker>,
}

impl ReusedTimer {
    /// `None` outside a runtime, and where no timer may be kept.
    pub(crate) fn new(end: Moment) -> Option<Self> {
        let handle = Handle::try_current().ok()?;
        if CAN_BE_PAUSED && handle.runtime_flavor() == RuntimeFlavor::CurrentThread {
            return None;
        }
        Some(Self {
            sleep: Box::pin(tokio::time::sleep_until(instant_of(end)?)),
            set_for: end,
            runtime: handle.id(),
            task: None,
            waker: None,
        })
    }

    /// Whether it belongs to the runtime of the task that has this waker.
    #[inline]
    pub(crate) fn serves(&self, waker: &Waker) -> bool {
        // A task with the same waker is still in the same runtime. Asking for the runtime writes to
        // a count that all its threads share.
        self.will_wake(waker) && self.task == task::try_id()
            || Handle::try_current().is_ok_and(|handle| handle.id() == self.runtime)
    }

    /// Has it go off at `end` or a little before. `None` if the clock cannot express that.
    #[inline]
    pub(crate) fn fit(&mut self, start: Moment, end: Moment) -> Option<()> {
        let most_early = end.nanos().saturating_sub(start.nanos()) / EARLY_BY_ONE_IN;
        match end.nanos().checked_sub(self.set_for.nanos()) {
            Some(early) if early <= most_early => Some(()),
            _ => self.set_to(end),
        }
    }

    /// Is ready at `end`. Gives `None` if the runtime has shut down.
    #[inline]
    pub(crate) fn poll(&mut self, end: Moment, cx: &mut Context<'_>) -> Option<Poll<()>> {
        if self.will_wake(cx.waker()) {
            return Some(Poll::Pending);
        }
        while tokio_timer::poll(self.sleep.as_mut(), cx)?.is_ready() {
            if self.set_for >= end {
                return Some(Poll::Ready(()));
            }
            self.set_to(end)?;
        }
        let task = task::try_id();
        if task.is_some() && task == self.task {
            self.waker = Some(cx.waker().clone());
        } else {
            self.waker = None;
            self.task = task;
        }
        Some(Poll::Pending)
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

    #[cold]
    fn set_to(&mut self, end: Moment) -> Option<()> {
        self.sleep.as_mut().reset(instant_of(end)?);
        self.set_for = end;
        self.waker = None;
        Some(())
    }
}
