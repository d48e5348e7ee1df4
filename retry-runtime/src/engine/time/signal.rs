//! What the option `shutdown` waits for: a future, or a flag.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// Half of the 50 ms that is promised, since timers run late.
const FLAG_INTERVAL: Duration = Duration::from_millis(25);

pub trait Signal {
    /// How often it has to be asked, if it wakes nobody.
    const INTERVAL: Duration = Duration::MAX;

    fn is_set(self: Pin<&mut Self>, cx: &mut Context<'_>) -> bool;

    /// Its address, if it wakes nobody.
    fn flag(&self) -> Option<usize> {
        None
    }
}

pin_project_lite::pin_project! {
    pub struct WhenReady<F> {
        #[pin]
        future: F,
        // In place of a bound, which would report a value that is no future a second time.
        poll: fn(Pin<&mut F>, &mut Context<'_>) -> Poll<()>,
    }
}

impl<F: Future> WhenReady<F> {
    pub(crate) fn new(future: F) -> Self {
        Self {
            future,
            poll: |future, cx| future.poll(cx).map(drop),
        }
    }
}

impl<F> Signal for WhenReady<F> {
    fn is_set(self: Pin<&mut Self>, cx: &mut Context<'_>) -> bool {
        let mut this = self.project();
        let polled = poll_fn(|cx| (this.poll)(this.future.as_mut(), cx));
        // A blocking call inside a task never refills tokio's cooperative budget, and would then
        // miss the signal.
        #[cfg(feature = "tokio")]
        let polled = tokio::task::unconstrained(polled);
        pin!(polled).poll(cx).is_ready()
    }
}

pub trait Flag {
    fn get(&self) -> &AtomicBool;
}

impl Flag for AtomicBool {
    fn get(&self) -> &AtomicBool {
        self
    }
}

macro_rules! flags_behind {
    ($($pointer:ty),*) => {$(
        impl<F: Flag> Flag for $pointer {
            fn get(&self) -> &AtomicBool {
                F::get(self)
            }
        }
    )*};
}
flags_behind!(&F, Arc<F>, LazyLock<F>);

pub struct WhenTrue<F>(pub(crate) F);

impl<F: Flag> Signal for WhenTrue<F> {
    const INTERVAL: Duration = FLAG_INTERVAL;

    fn is_set(self: Pin<&mut Self>, _: &mut Context<'_>) -> bool {
        self.0.get().load(Ordering::Acquire)
    }

    fn flag(&self) -> Option<usize> {
        Some(std::ptr::from_ref(self.0.get()).addr())
    }
}

/// For a function without the option.
pub struct NoSignal;

impl Signal for NoSignal {
    fn is_set(self: Pin<&mut Self>, _: &mut Context<'_>) -> bool {
        false
    }
}

pub fn is_set_now(signal: impl Signal) -> bool {
    pin!(signal).is_set(&mut Context::from_waker(Waker::noop()))
}
