//! The wait between two attempts, by the function's own `sleep`.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::state::State;
use super::{Call, Options};
use crate::platform::signal::{NoSignal, Signal};
use crate::platform::timer;

impl Call {
    #[cold]
    pub fn wait_blocking_by(&mut self, sleep: impl FnOnce(Duration)) {
        let Some(wait) = self.state.start_own_leg(Duration::MAX) else { return self.wait_blocking() };
        sleep(wait);
        self.state.end_own_leg();
    }

    pub fn wait_by<F: IntoFuture>(
        &mut self,
        sleep: impl FnOnce(Duration) -> F,
    ) -> OwnWait<'_, NoSignal, F::IntoFuture> {
        self.wait_by_unless(None, NoSignal, sleep)
    }

    pub fn wait_by_unless<'a, S: Signal, F: IntoFuture>(
        &'a mut self,
        options: Option<&'a Options>,
        signal: S,
        sleep: impl FnOnce(Duration) -> F,
    ) -> OwnWait<'a, S, F::IntoFuture> {
        let sleep = self.state.start_own_leg(S::INTERVAL).map(|leg| sleep(leg).into_future());
        OwnWait { signal, sleep, options, state: &mut self.state }
    }
}

pin_project_lite::pin_project! {
    /// One leg of a wait, since a flag has to be read between sleeps. After the last, it says whether the signal was set.
    pub struct OwnWait<'a, S, F> {
        #[pin]
        signal: S,
        #[pin]
        sleep: Option<F>,
        options: Option<&'a Options>,
        state: &'a mut State,
    }
}

impl<S: Signal, F: Future> Future for OwnWait<'_, S, F> {
    type Output = Option<bool>;

    #[cold]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<bool>> {
        let this = self.project();
        this.state.track_suspension(|state| {
            if this.signal.is_set(cx) {
                state.shut_down(*this.options);
                return Poll::Ready(Some(true));
            }
            let is_over = match this.sleep.as_pin_mut() {
                Some(sleep) => ready!(sleep.poll(cx).map(|_| state.end_own_leg())),
                None => ready!(state.poll_wait(cx, S::INTERVAL)),
            };
            Poll::Ready(is_over.then_some(false))
        })
    }
}

impl State {
    /// `None` if a sandbox does the waiting. The user's timer may not move our clock, so that is only asked for a deadline.
    fn start_own_leg(&mut self, longest: Duration) -> Option<Duration> {
        let (Self::Retrying(_, retries), false) = (self, timer::is_skipped()) else { return None };
        let whole = || if retries.has_deadline { retries.rest_of_wait() } else { retries.wait };
        let rest = retries.rest_of_own_wait.unwrap_or_else(whole);
        retries.rest_of_own_wait = Some(rest.saturating_sub(longest));
        Some(rest.min(longest))
    }

    /// Says whether the wait is over.
    fn end_own_leg(&mut self) -> bool {
        let Self::Retrying(_, retries) = self else { return true };
        let is_over = retries.rest_of_own_wait == Some(Duration::ZERO);
        if is_over {
            retries.finish_wait();
        }
        is_over
    }
}
