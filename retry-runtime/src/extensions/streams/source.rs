//! The attempt of `resuming!`, once its stream is open. Each item is a run of its own, so the
//! consumer's time is in none.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};

use futures_core::Stream;

use super::consumer::Consumer;
use crate::engine::attempt_state::AttemptState;
use crate::engine::call::Call;
use crate::engine::guard::{Guard, Interruption, Milestone};
use crate::engine::sync::lock;
use crate::engine::time::clock;

/// Holds an item from when the loop stops until the same poll returns it.
type Slot<T> = Arc<Mutex<Option<T>>>;

/// The loop's end of the slot, and the cursor.
pub struct Outlet<Cursor, T> {
    cursor: Cursor,
    inlet: Inlet<T>,
}

pub struct Inlet<T> {
    slot: Slot<T>,
    consumer: Arc<Consumer>,
}

impl<Cursor: Clone + PartialEq, T> Outlet<Cursor, T> {
    pub fn at(cursor: Cursor) -> Self {
        Self {
            cursor,
            inlet: Inlet {
                slot: Slot::default(),
                consumer: Arc::default(),
            },
        }
    }
}

impl<Cursor, T> Outlet<Cursor, T> {
    pub fn cursor(&self) -> Cursor
    where
        Cursor: Clone,
    {
        self.cursor.clone()
    }

    pub fn inlet(&self) -> Inlet<T> {
        Inlet {
            slot: self.inlet.slot.clone(),
            consumer: self.inlet.consumer.clone(),
        }
    }

    /// The guard that keeps the consumer's time out of the call's `timeout`.
    pub fn consumer(&self) -> Arc<Consumer> {
        self.inlet.consumer.clone()
    }
}

impl<T> Inlet<T> {
    pub fn stream<E, F: Future<Output = Result<(), E>>>(
        self,
        attempts: F,
    ) -> impl Stream<Item = Result<T, E>> + Unpin {
        Resuming {
            waker: self.consumer.clone().into(),
            inlet: self,
            attempts: Some(Box::pin(attempts)),
        }
    }

    /// All its waits block, so only an item ever stops the loop.
    pub fn iterator<E, F: Future<Output = Result<(), E>>>(
        self,
        attempts: F,
    ) -> impl Iterator<Item = Result<T, E>> {
        let mut stream = self.stream(attempts);
        std::iter::from_fn(move || {
            match Pin::new(&mut stream).poll_next(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(item) => item,
                Poll::Pending => None,
            }
        })
    }
}

struct Resuming<T, F> {
    inlet: Inlet<T>,
    waker: Waker,
    attempts: Option<Pin<Box<F>>>,
}

impl<T, E, F: Future<Output = Result<(), E>>> Stream for Resuming<T, F> {
    type Item = Result<T, E>;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self {
            inlet,
            waker,
            attempts: Some(attempts),
        } = &mut *self
        else {
            return Poll::Ready(None);
        };
        inlet.consumer.note_poll();
        match attempts.as_mut().poll(&mut Context::from_waker(waker)) {
            Poll::Pending => {
                if let Some(item) = lock(&inlet.slot).take() {
                    return Poll::Ready(Some(Ok(item)));
                }
                inlet.consumer.wake_next(cx.waker());
                Poll::Pending
            }
            Poll::Ready(result) => {
                self.attempts = None;
                Poll::Ready(result.err().map(Err))
            }
        }
    }
}

pin_project_lite::pin_project! {
    /// A future that is ready once for each item.
    struct EachItem<S> {
        #[pin]
        stream: S,
    }
}

impl<S: Stream> Future for EachItem<S> {
    type Output = Option<S::Item>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().stream.poll_next(cx)
    }
}

struct NeverPending<I>(I);

impl<I> Unpin for NeverPending<I> {}

impl<I: Iterator> Stream for NeverPending<I> {
    type Item = I::Item;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<I::Item>> {
        Poll::Ready(self.0.next())
    }
}

type Ran<T, E> = Result<Result<T, E>, Interruption>;

impl<G: Guard> Call<G> {
    pub fn forward_blocking<
        I: IntoIterator<Item = Result<T, Break>>,
        T,
        Break,
        E: From<Break>,
        Cursor: Clone + PartialEq,
    >(
        &mut self,
        opened: Ran<I, E>,
        attempt: &AttemptState,
        outlet: &mut Outlet<Cursor, T>,
        next: impl FnMut(&mut Cursor, &T),
    ) -> impl Future<Output = Ran<(), E>> {
        self.forward(
            opened.map(|opened| opened.map(|items| NeverPending(items.into_iter()))),
            attempt,
            outlet,
            next,
        )
    }

    pub async fn forward<
        S: Stream<Item = Result<T, Break>>,
        T,
        Break,
        E: From<Break>,
        Cursor: Clone + PartialEq,
    >(
        &mut self,
        opened: Ran<S, E>,
        attempt: &AttemptState,
        outlet: &mut Outlet<Cursor, T>,
        mut next: impl FnMut(&mut Cursor, &T),
    ) -> Ran<(), E> {
        let stream = match opened? {
            Ok(stream) => stream,
            Err(error) => return Ok(Err(error)),
        };
        self.guards.reach(Milestone::Opened);
        let start = outlet.cursor.clone();
        let mut has_left_start = false;
        let mut run = pin!(self.run(EachItem { stream }));
        let ended = poll_fn(|cx| {
            let item = match ready!(run.as_mut().poll(cx))? {
                Some(Ok(item)) => item,
                Some(Err(error)) => return Poll::Ready(Ok(Err(error.into()))),
                None => return Poll::Ready(Ok(Ok(()))),
            };
            let Call { guards, state } = run.as_mut().call();
            // To its guards, the attempt is suspended at each item.
            guards.after_poll(false)?;
            // Only an item that moves the cursor keeps a reopening from repeating the commits
            // before it.
            let before = state.scope.has_reports().then(|| outlet.cursor.clone());
            next(&mut outlet.cursor, &item);
            if before.is_some_and(|before| outlet.cursor != before) {
                state.scope.hand_over();
            }
            if !has_left_start && outlet.cursor != start {
                guards.reach(Milestone::Advanced);
                has_left_start = true;
            }
            guards.reach(Milestone::Item);
            state.is_suspended = true;
            *lock(&outlet.inlet.slot) = Some(item);
            Poll::Pending
        })
        .await;
        run.drop_body_in_scope();
        if outlet.cursor != start {
            attempt.note_progress(clock::now());
        }
        ended
    }
}
