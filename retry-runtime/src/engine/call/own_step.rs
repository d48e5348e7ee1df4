//! Work of the call's own that is neither an attempt nor a wait, such as a seek of `restore`. A call
//! that is dropped during one has been cancelled.

#![allow(missing_docs, reason = "public only to generated code")]

use std::future::poll_fn;
use std::pin::pin;

use super::state::CallState;
use crate::engine::events;

impl CallState {
    pub async fn before_first_attempt<F: Future>(&mut self, step: F) -> F::Output {
        self.await_own_step(step, |state| {
            // The observers have to hear of its end, even if no attempt comes to open the call.
            if events::is_observed() {
                state.make_history(0);
            }
        })
        .await
    }

    /// For a step between an attempt's end and [`settle`](super::Call::settle).
    pub async fn after_attempt<F: Future>(&mut self, step: F) -> F::Output {
        self.await_own_step(step, |_| {}).await
    }

    async fn await_own_step<F: Future>(&mut self, step: F, on_pending: fn(&mut Self)) -> F::Output {
        let (call, mut step) = (InOwnStep(self), pin!(step));
        poll_fn(|cx| {
            call.0.is_suspended = false;
            let polled = step.as_mut().poll(cx);
            if polled.is_pending() {
                call.0.is_suspended = true;
                on_pending(call.0);
            }
            polled
        })
        .await
    }
}

struct InOwnStep<'a>(&'a mut CallState);

impl Drop for InOwnStep<'_> {
    /// The attempt before will never be settled, so nobody learns whether it had an effect.
    fn drop(&mut self) {
        if self.0.is_suspended {
            self.0.scope.note_unclear_failure();
        }
    }
}
