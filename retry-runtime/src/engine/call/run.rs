//! One attempt as it runs: in its scope, and inside its guards.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::state::CallState;
use super::steps::Call;
use crate::engine::guard::{Grace, Guard, Interruption};
use crate::engine::time::clock::Moment;

/// Polls an attempt. If a guard ends it, its body is dropped. `next_poll` is when another timer
/// has it polled again.
#[inline(always)]
pub(crate) fn poll<G: Guard, F: Future>(
    state: &mut CallState,
    guards: &mut G,
    mut body: Pin<&mut Option<F>>,
    next_poll: Option<Moment>,
    cx: &mut Context<'_>,
) -> Poll<Result<F::Output, Interruption>> {
    if let (Poll::Ready(()), Some(running)) = (guards.poll_start(cx)?, body.as_mut().as_pin_mut()) {
        let polled = state.in_scope(guards, || running.poll(cx));
        if let Err(interruption) = guards.after_poll(polled.is_ready()) {
            cut_off(state, guards, &mut move || body.set(None));
            return Poll::Ready(Err(interruption));
        }
        if let Poll::Ready(result) = polled {
            return Poll::Ready(Ok(result));
        }
    }
    let mut interruption = ready!(guards.poll_cutoff(
        &mut Grace {
            next_poll,
            ..Grace::default()
        },
        cx
    ));
    cut_off(state, guards, &mut move || body.set(None));
    state.name_last_failure(&mut interruption);
    Poll::Ready(Err(interruption))
}

/// Drops a body in its scope, where the calls inside report that they were dropped.
#[cold]
pub(crate) fn cut_off(state: &mut CallState, guards: &impl Guard, drop_body: &mut dyn FnMut()) {
    state.in_scope(guards, drop_body);
    state.scope.note_unclear_failure();
}

pin_project_lite::pin_project! {
    /// The future of one attempt.
    pub struct Run<'call, G: Guard, F> {
        #[pin]
        body: Option<F>,
        call: &'call mut Call<G>,
    }

    impl<G: Guard, F> PinnedDrop for Run<'_, G, F> {
        fn drop(this: Pin<&mut Self>) {
            let this = this.project();
            let Call { guards, state } = this.call;
            if state.is_suspended {
                let mut body = this.body;
                cut_off(state, guards, &mut move || body.set(None));
            }
        }
    }
}

impl<G: Guard> Call<G> {
    #[inline(always)]
    pub fn run<F: Future>(&mut self, body: F) -> Run<'_, G, F> {
        Run {
            body: Some(body),
            call: self,
        }
    }

    /// Runs the attempt on this thread, where no timeout can cut it off.
    #[inline(always)]
    pub fn run_blocking<R>(&mut self, body: impl FnOnce() -> R) -> Result<R, Interruption> {
        self.guards.block_start()?;
        let result = self.state.in_scope(&self.guards, body);
        self.guards.after_poll(true)?;
        Ok(result)
    }
}

impl<G: Guard, F> Run<'_, G, F> {
    #[inline]
    pub(crate) fn call(self: Pin<&mut Self>) -> &mut Call<G> {
        self.project().call
    }

    /// For a body that has given its result, and may still hold calls that are under way.
    pub(crate) fn drop_body_in_scope(self: Pin<&mut Self>) {
        let mut this = self.project();
        let Call { guards, state } = this.call;
        state.in_scope(guards, || this.body.set(None));
    }
}

impl<G: Guard, F: Future> Future for Run<'_, G, F> {
    type Output = Result<F::Output, Interruption>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let Call { guards, state } = this.call;
        state.is_suspended = false;
        let polled = poll(state, guards, this.body, None, cx);
        if polled.is_pending() {
            state.is_suspended = true;
        }
        polled
    }
}
