//! An attempt and its hedge, polled in place.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::course::{Course, Hedgeable, Settled, Which};
use super::hedger::Hedger;
use crate::engine::call::outcome::Outcome;
use crate::engine::call::{Judgement, run};
use crate::engine::events::HedgeOutcome;
use crate::engine::guard::Interruption;
use crate::engine::scope::Inheritance;

pin_project_lite::pin_project! {
    /// Takes the place of `Call::run`. The bodies are `F`s, and fail with an `E`.
    pub struct Race<'call, C: Hedgeable, F, E, Reserve = E> {
        #[pin]
        first_body: Option<F>,
        hedge_body: Option<Pin<Box<Option<F>>>>,
        // The first attempt's retryable failure, which stands unless the hedge succeeds.
        reserve: Option<Box<(Reserve, Judgement<E>)>>,
        course: Course<'call, C>,
    }

    impl<C: Hedgeable, F, E, Reserve> PinnedDrop for Race<'_, C, F, E, Reserve> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            this.course.drop_runner(Which::First, &mut || this.first_body.set(None));
            this.course.drop_runner(Which::Hedge, &mut || *this.hedge_body = None);
            this.course.publish(HedgeOutcome::Lost, None);
        }
    }
}

type Ran<F> = Result<<F as Future>::Output, Interruption>;

impl<'call, C: Hedgeable, F: Future, E, Reserve> Race<'call, C, F, E, Reserve> {
    /// For an attempt that the call has admitted.
    pub fn new(call: &'call mut C, hedger: Option<&'call Hedger>) -> Self {
        Self {
            first_body: None,
            hedge_body: None,
            reserve: None,
            course: Course::new(call, hedger),
        }
    }

    /// Gives the call if an attempt is due and may start, which has to follow at once.
    pub fn admit(self: Pin<&mut Self>, is_shut_down: impl FnOnce() -> bool) -> Option<&mut C> {
        let course = self.project().course;
        course.admit(is_shut_down).then_some(course.call)
    }

    /// Takes the body of the attempt that was admitted.
    pub fn start(self: Pin<&mut Self>, body: F) {
        let mut this = self.project();
        this.course.start();
        match this.course.current {
            Which::First => this.first_body.set(Some(body)),
            Which::Hedge => *this.hedge_body = Some(Box::pin(Some(body))),
        }
    }

    /// Gives the result of the next attempt to end, or `None` when the hedge is due.
    pub fn next(mut self: Pin<&mut Self>) -> impl Future<Output = Option<Ran<F>>> {
        poll_fn(move |cx| {
            self.as_mut()
                .project()
                .course
                .call
                .engine()
                .state
                .is_suspended = false;
            let polled = self.as_mut().poll_next(cx);
            self.as_mut()
                .project()
                .course
                .call
                .engine()
                .state
                .is_suspended = polled.is_pending();
            polled
        })
    }

    pub fn call(&self) -> &C {
        self.course.call
    }

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Ran<F>>> {
        let mut this = self.project();
        let course = this.course;
        let hedge_due = course.hedge_due();
        let [one, other] = course.order_of_next_poll();
        for (which, rival) in [(one, other), (other, one)] {
            let (runner, body) = match which {
                Which::First => (course.first.as_mut(), Some(this.first_body.as_mut())),
                Which::Hedge => (
                    course.hedge.as_deref_mut(),
                    this.hedge_body.as_mut().map(Pin::as_mut),
                ),
            };
            let Some((runner, body)) = runner.zip(body) else {
                continue;
            };
            let polled = {
                let hold = |holds| Inheritance::new(|inherited| inherited.add_holds(holds));
                let _held = runner.holds.clone().map(hold);
                run::poll(
                    &mut course.call.engine().state,
                    &mut runner.guards,
                    body,
                    hedge_due,
                    cx,
                )
            };
            course.end_rivalry_after_effect(rival, &mut || match rival {
                Which::First => this.first_body.set(None),
                Which::Hedge => *this.hedge_body = None,
            });
            if let Poll::Ready(result) = polled {
                course.end(which);
                return Poll::Ready(Some(result));
            }
        }
        course.poll_delay(cx).map(|()| None)
    }

    fn settle_by<R: Outcome<Error = E>>(
        self: Pin<&mut Self>,
        result: R,
        judgement: Judgement<E>,
        keep: fn(R) -> Option<Reserve>,
        restore: fn(Reserve) -> R,
    ) -> Option<(R, Judgement<E>)> {
        let this = self.project();
        let (result, mut judgement) = match this
            .course
            .settle(judgement.failure, judgement.report(&result))
        {
            Settled::Stands => (result, judgement),
            Settled::KeptInReserve => {
                *this.reserve = keep(result).map(|kept| Box::new((kept, judgement)));
                return None;
            }
            Settled::Dropped => return None,
            Settled::ReserveStands => match this.reserve.take() {
                Some(reserve) => (restore(reserve.0), reserve.1),
                None => (result, judgement),
            },
        };
        if let Some(failure) = &mut judgement.failure {
            failure.other_hint = this.course.hedges_hint;
        }
        Some((result, judgement))
    }
}

impl<C: Hedgeable, F: Future, E> Race<'_, C, F, E> {
    /// Takes the result of the attempt that has just ended, and gives the one that stands once that
    /// is known. Only an error is kept in reserve, so that the value need not be `Send`.
    pub fn settle<R: Outcome<Error = E>>(
        self: Pin<&mut Self>,
        result: R,
        judgement: Judgement<E>,
    ) -> Option<(R, Judgement<E>)> {
        self.settle_by(
            result,
            judgement,
            |result| result.take_error().err(),
            R::from_error,
        )
    }
}

impl<C: Hedgeable, F: Future, R: Outcome> Race<'_, C, F, R::Error, R> {
    /// The same for a function that may reject a value.
    pub fn settle_value(
        self: Pin<&mut Self>,
        result: R,
        judgement: Judgement<R::Error>,
    ) -> Option<(R, Judgement<R::Error>)> {
        self.settle_by(result, judgement, Some, |kept| kept)
    }
}
