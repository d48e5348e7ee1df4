//! What a call asks of its guards, and what it tells them.

use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::obstacle::{Interruption, Obstacle, Refusal};
use super::times::{Times, Turn};
use crate::engine::attempt_state::AttemptState;
use crate::engine::computed::Computed;
use crate::engine::events::guards::BreakerView;
use crate::engine::failure::Failure;
use crate::engine::reading::Reader;
use crate::engine::scope::Inherited;
use crate::engine::site::Site;
use crate::engine::time::clock::{self, Moment};

/// One option of a call, and what that holds for the present attempt.
///
/// The methods stand in the order of an attempt's life, and a guard implements only those that
/// concern it. A guard that is dropped gives back what it holds.
///
/// The steps of a first attempt that succeeds are generic, and so cost nothing for a guard that
/// leaves them out. All other code takes `&mut dyn Guard`, so a program has one copy of it.
#[allow(
    unused_variables,
    reason = "the names document the defaults' parameters"
)]
pub trait Guard: Send {
    /// Lets an attempt start. It is asked again after any wait, also after one in its own queue.
    #[inline]
    fn admit(&mut self, admission: &mut Admission) -> Result<(), Obstacle>
    where
        Self: Sized,
    {
        Ok(())
    }

    /// Some guard has not admitted the attempt. Gives back all but a place in a queue.
    fn turn_back(&mut self) {}

    /// Says when to ask again, or gives `None` once the attempt has left this guard's queue.
    ///
    /// `flag` is the address of the call's shutdown flag. `reached` is the end of the latest wait
    /// that has passed in full.
    fn poll_queue(
        &mut self,
        waker: &Waker,
        flag: Option<usize>,
        reached: Moment,
    ) -> Result<Option<WakeUp>, Refusal> {
        Ok(None)
    }

    /// What a call ends with that is shut down while it is in this guard's queue.
    fn refusal_at_shutdown(&self) -> Option<Refusal> {
        None
    }

    /// Comes before each poll of an async body, and may delay the body or take its place.
    #[inline]
    fn poll_start(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Interruption>>
    where
        Self: Sized,
    {
        Poll::Ready(Ok(()))
    }

    /// The same before a sync body.
    #[inline]
    fn block_start(&mut self) -> Result<(), Interruption>
    where
        Self: Sized,
    {
        Ok(())
    }

    /// Whether [`pass_down`](Self::pass_down) would change anything.
    #[inline]
    fn passes_down(&self) -> bool
    where
        Self: Sized,
    {
        false
    }

    /// Changes what the calls inside the attempt inherit.
    #[inline]
    fn pass_down(&self, inherited: &mut Inherited)
    where
        Self: Sized,
    {
    }

    /// Follows each poll of the body, or its one run, and may take the place of its result.
    #[inline]
    fn after_poll(&mut self, has_ended: bool) -> Result<(), Interruption>
    where
        Self: Sized,
    {
        Ok(())
    }

    /// Is polled whenever the body is pending, and ends the attempt if it is ready.
    #[inline]
    fn poll_cutoff(&mut self, grace: &mut Grace, cx: &mut Context<'_>) -> Poll<Interruption>
    where
        Self: Sized,
    {
        Poll::Pending
    }

    /// The attempt is that of a stream, and has got this far.
    #[inline]
    fn reach(&mut self, milestone: Milestone)
    where
        Self: Sized,
    {
    }

    /// The service has given a good answer.
    #[inline]
    fn succeeded(&mut self) {}

    /// The attempt has failed.
    fn failed(&mut self, failure: &Failure) {}

    /// Is asked once nothing else speaks against a retry, so that only a real one is paid for.
    fn pay_for_retry(&mut self, failure: &Failure) -> bool {
        true
    }

    /// Gives back all that the attempt holds, and makes room for the next.
    fn restart(&mut self) {}

    /// Tells the call what it has to know of this guard.
    #[inline]
    fn describe<'a>(&'a self, overview: &mut Overview<'a>) {}

    /// Reads an error by the classes in the function's `on`, for the commits in its attempts.
    #[inline(always)]
    fn classes() -> Option<Reader>
    where
        Self: Sized,
    {
        None
    }

    /// It is false for `()` and for the classes. A call in which no guard acts has no refusals, and
    /// its failures are not diagnosed. Its program then holds the code for neither.
    #[inline(always)]
    fn acts() -> bool
    where
        Self: Sized,
    {
        true
    }

    /// A copy for a hedge, which is a second attempt that runs beside this one. It shares the
    /// settings, and holds no permit.
    fn another(&self) -> Self
    where
        Self: Sized;
}

/// An attempt that asks to start. It goes through the guards in their order, so each finds here
/// what those before it have added.
pub struct Admission {
    pub(crate) site: &'static Site,
    /// The number that the attempt will have, from 1.
    #[cfg_attr(
        not(feature = "chaos"),
        expect(dead_code, reason = "only a check asks")
    )]
    pub(crate) number: u32,
    pub(crate) times: Times,
    /// The call's own `priority`.
    pub(crate) priority: Option<i32>,
    /// The clock's reading, if a guard has taken one.
    pub(crate) now: Option<Moment>,
    /// Set by a guard that needs the call to note when each attempt starts.
    pub(crate) is_timed: bool,
    /// Set by a guard that will interfere with the attempt, as a test.
    pub(crate) is_injected: bool,
}

impl Admission {
    #[inline]
    pub(crate) fn new(site: &'static Site, turn: Turn, number: u32) -> Self {
        Self {
            site,
            number,
            times: Times {
                turn,
                ..Times::UNLIMITED
            },
            priority: None,
            now: None,
            is_timed: false,
            is_injected: false,
        }
    }

    #[inline]
    pub(crate) fn turn(&self) -> Turn {
        self.times.turn
    }

    /// The guards share one reading of the clock.
    #[inline]
    pub(crate) fn now(&mut self) -> Moment {
        *self.now.get_or_insert_with(clock::now)
    }
}

/// When a call that waits has to ask again, unless it is woken before.
#[derive(Clone, Copy)]
pub struct WakeUp {
    pub(crate) now: Moment,
    pub(crate) at: Option<Moment>,
    /// It waits for time to pass, and not for another attempt to end.
    pub(crate) is_for_time: bool,
    /// Whether it has to read its shutdown flag now and then. If not, another waiter does, and
    /// wakes it.
    pub(crate) reads_flag: bool,
}

/// What puts a timeout off. The guards before the timeout's add to it.
#[derive(Default)]
pub struct Grace {
    /// The time of the attempt's latest progress, from which its timeout counts.
    pub(crate) progress: Option<Moment>,
    /// Time in which the attempt could have gone on, and was not polled.
    pub(crate) unpolled: Duration,
    /// Another timer has the attempt polled then, so a later timeout needs none of its own yet.
    pub(crate) next_poll: Option<Moment>,
}

/// How far the attempt of a stream has got.
#[derive(Clone, Copy, PartialEq)]
pub enum Milestone {
    /// Its source is open, which is a good answer from the service.
    Opened,
    /// An item has come.
    Item,
    /// An item has moved the cursor, for the first time in this attempt.
    Advanced,
}

/// What a call has to know of its guards, to judge a failure and to report it.
pub struct Overview<'a> {
    pub(crate) computed: Option<&'a Computed>,
    pub(crate) times: &'a Times,
    pub(crate) attempt: Option<&'a AttemptState>,
    pub(crate) breaker: Option<&'a dyn BreakerView>,
    /// Whether the attempt is a probe of that breaker.
    pub(crate) is_probe: bool,
    /// The name of the guard in whose queue the attempts wait.
    pub(crate) queue: Option<&'a str>,
    /// The option `nested = "inner"`.
    pub(crate) leaves_retries_to_inner: bool,
    pub(crate) is_transaction: bool,
}

impl<'a> Overview<'a> {
    pub(crate) const OF_NO_GUARD: Self = Self {
        computed: None,
        times: &Times::UNLIMITED,
        attempt: None,
        breaker: None,
        is_probe: false,
        queue: None,
        leaves_retries_to_inner: false,
        is_transaction: false,
    };

    #[inline(always)]
    pub(crate) fn of(guards: &'a (impl Guard + ?Sized)) -> Self {
        let mut overview = Self::OF_NO_GUARD;
        guards.describe(&mut overview);
        overview
    }
}
