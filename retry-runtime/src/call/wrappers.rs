//! Runs one attempt under its nesting frame and its timeout.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::nesting::{self, Frame, Nested};
use super::{Call, Setup};
use crate::TimedOut;
use crate::world::clock::{self, Moment, sooner};
use crate::world::timer::{self, Timer};

impl Setup {
    /// Starts an attempt. A run-time policy may turn out to have no deadline, and then there is no frame to pay for.
    #[inline]
    fn frame(&mut self, cutoff: Option<Moment>) -> Option<Frame> {
        self.inner_gave_up = false;
        self.timed_out = None;
        let frame = Frame { deadline: self.deadline, cutoff, run_once: self.nested == Some(Nested::Outer) };
        (self.deadline.is_some() || cutoff.is_some() || self.nested.is_some()).then_some(frame)
    }
}

#[inline]
fn run<R>(frame: Option<Frame>, inner_gave_up: &mut bool, work: impl FnOnce() -> R) -> R {
    match frame {
        Some(frame) => nesting::within(frame, inner_gave_up, work),
        None => work(),
    }
}

impl Call<Setup> {
    #[inline]
    pub fn framed<R>(&mut self, attempt: impl FnOnce() -> R) -> R {
        run(self.extras.frame(None), &mut self.extras.inner_gave_up, attempt)
    }

    #[inline]
    pub fn framed_async<F: Future>(&mut self, attempt: F) -> Framed<'_, F> {
        Framed { attempt, frame: self.extras.frame(None), inner_gave_up: &mut self.extras.inner_gave_up }
    }

    pub fn timed<F: Future>(&mut self, attempt: F) -> Timed<'_, F> {
        let setup = &mut self.extras;
        let started = clock::now();
        let own_cutoff = started.plus(setup.timeout.unwrap_or_default());
        let cutoff = sooner(setup.deadline, nesting::enclosing().deadline).map_or(own_cutoff, |d| d.min(own_cutoff));
        let frame = setup.frame(Some(cutoff));
        Timed {
            attempt: Framed { attempt, frame, inner_gave_up: &mut setup.inner_gave_up },
            started,
            cutoff,
            alarm: None,
            timed_out: &mut setup.timed_out,
        }
    }

    /// Whether the latest attempt was cut off.
    pub fn timed_out(&self) -> Option<TimedOut> {
        self.extras.timed_out
    }
}

pin_project! {
    pub struct Framed<'a, F> {
        #[pin]
        attempt: F,
        frame: Option<Frame>,
        inner_gave_up: &'a mut bool,
    }
}

impl<F: Future> Future for Framed<'_, F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        run(*this.frame, this.inner_gave_up, || this.attempt.poll(cx))
    }
}

pin_project! {
    pub struct Timed<'a, F> {
        #[pin]
        attempt: Framed<'a, F>,
        started: Moment,
        cutoff: Moment,
        alarm: Option<Timer>,
        timed_out: &'a mut Option<TimedOut>,
    }
}

impl<F: Future> Future for Timed<'_, F> {
    type Output = Result<F::Output, TimedOut>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Poll::Ready(result) = this.attempt.poll(cx) {
            return Poll::Ready(Ok(result));
        }
        // The clock is asked first: an attempt that uses up tokio's budget on every poll would starve the timer.
        let time_left = this.cutoff.since(clock::now());
        if !time_left.is_zero() {
            ready!(this.alarm.get_or_insert_with(|| timer::alarm(time_left)).as_mut().poll(cx));
        }
        Poll::Ready(Err(*this.timed_out.insert(TimedOut { after: this.cutoff.since(*this.started) })))
    }
}
