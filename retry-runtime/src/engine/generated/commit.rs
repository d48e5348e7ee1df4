//! What `commit!` and `transaction` expand to: they run a step, and end its commit by the result.
//!
//! The types of that result may only come out later, as that of a Redis reply does, so a ladder
//! cannot look at them. Each question about a type is therefore a trait with two impls, and
//! generated code passes an integer literal for its `Choice`. If both impls still apply at the end,
//! the literal becomes an `i32`.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::chain_ladder::{
    IsError, LendsError, LendsSharedError, NamesSource, Opaque, PointsToError, Way, links_of,
};
use crate::engine::error::chain::{Link, links};
use crate::engine::error::clients::destination::Destination;
use crate::engine::error::http::HttpError;
use crate::engine::scope::{self, Commit};

pub fn begin_commit() -> Commit {
    Commit::of_step()
}

pub fn of_transaction(mut commit: Commit) -> Commit {
    commit.stands_for = scope::Work::Transaction;
    commit
}

/// Takes the receiver of the step's `.send()`.
pub fn note_request<Choice>(commit: &mut Commit, request: &impl MayBeRequest<Choice>, _: Choice) {
    commit.destination = request.destination();
}

pub trait MayBeRequest<Choice> {
    fn destination(&self) -> Destination {
        Destination::default()
    }
}

impl<T> MayBeRequest<u8> for T {}

pub fn commit_step<R>(step: impl FnOnce() -> R) -> R {
    scope::in_commit_step(step)
}

pub fn async_commit_step<F: Future>(step: F) -> CommitStep<F> {
    CommitStep { step }
}

pin_project_lite::pin_project! {
    pub struct CommitStep<F> {
        #[pin]
        step: F,
    }
}

impl<F: Future> Future for CommitStep<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        scope::in_commit_step(|| self.project().step.poll(cx))
    }
}

#[diagnostic::on_unimplemented(
    message = "`commit!` needs a step that gives a `Result`, not `{Self}`",
    label = "this cannot tell whether the step took effect",
    note = "if it is a future, put its `.await` inside, as in `commit!(request.send().await)?`",
    note = "for an `Option`, add `.ok_or(…)`; for a step that cannot fail, write \
            `attempt.committing().done()` after it"
)]
pub trait StepResult {
    type Value;
    type Error;

    fn as_result(&self) -> Result<&Self::Value, &Self::Error>;
}

#[diagnostic::do_not_recommend]
impl<T, E> StepResult for Result<T, E> {
    type Value = T;
    type Error = E;

    fn as_result(&self) -> Result<&T, &E> {
        self.as_ref()
    }
}

pub fn step_result<T, E>(result: &impl StepResult<Value = T, Error = E>) -> Result<&T, &E> {
    result.as_result()
}

/// Has the way `W` to its chain, or else none.
pub trait MayLead<W, Choice>: Sized {
    type Way: Way<Self>;
}

impl<E, W: Way<E>> MayLead<W, i32> for E {
    type Way = W;
}

impl<E, W> MayLead<W, u8> for E {
    type Way = Opaque;
}

type WayOf<E, W, Choice> = <E as MayLead<W, Choice>>::Way;

/// An error whose type leads to no chain cannot be read, and so leaves a doubt.
pub fn commit_failed<E, A, B, C, D, F>(commit: Commit, error: &E, _: (A, B, C, D, F))
where
    E: MayLead<IsError, A> + MayLead<NamesSource, B>,
    E: MayLead<PointsToError, C> + MayLead<LendsError, D> + MayLead<LendsSharedError, F>,
{
    let held = WayOf::<E, PointsToError, C>::find(error)
        .or_else(|| WayOf::<E, LendsError, D>::find(error))
        .or_else(|| WayOf::<E, LendsSharedError, F>::find(error));
    let own = links_of::<E, WayOf<E, IsError, A>, WayOf<E, NamesSource, B>>(error);
    commit.failed_with_chain(own.chain(links(held)));
}

/// The value may be a response with an error status, or another `Result`, as a `timeout` or a task
/// gives.
pub fn commit_answered<T, A, B, C, D>(commit: Commit, value: &T, _: (A, B, C, D))
where
    T: MayBeResponse<A>
        + MayBeErr<B>
        + MayLead<Inside<IsError>, C>
        + MayLead<Inside<PointsToError>, D>,
{
    if let Some(status) = value.error_status() {
        if value.was_redirected(&commit.destination) {
            commit.in_doubt();
        } else {
            commit.failed(&status);
        }
    } else if value.is_inner_error() {
        let error = WayOf::<T, Inside<IsError>, C>::find(value);
        commit.failed_with_chain(links(
            error.or_else(|| WayOf::<T, Inside<PointsToError>, D>::find(value)),
        ));
    } else {
        commit.done();
    }
}

/// The way `W`, from the error of a `Result`.
#[derive(Clone, Copy)]
pub struct Inside<W>(W);

impl<T, E, W: Way<E>> Way<Result<T, E>> for Inside<W> {
    fn find(result: &Result<T, E>) -> Option<Link<'_>> {
        W::find(result.as_ref().err()?)
    }
}

pub trait MayBeErr<Choice> {
    fn is_inner_error(&self) -> bool {
        false
    }
}

impl<T, E> MayBeErr<i32> for Result<T, E> {
    fn is_inner_error(&self) -> bool {
        self.is_err()
    }
}

impl<T> MayBeErr<u8> for T {}

pub trait MayBeResponse<Choice> {
    fn error_status(&self) -> Option<HttpError> {
        None
    }

    fn was_redirected(&self, _: &Destination) -> bool {
        false
    }
}

impl<T: Response> MayBeResponse<i32> for T {
    fn error_status(&self) -> Option<HttpError> {
        self.status_as_error()
    }

    fn was_redirected(&self, from: &Destination) -> bool {
        self.is_from_elsewhere(from)
    }
}

impl<T> MayBeResponse<u8> for T {}

pub trait Response {
    fn status_as_error(&self) -> Option<HttpError>;

    fn is_from_elsewhere(&self, _: &Destination) -> bool {
        false
    }
}

impl<T: Response, E> Response for Result<T, E> {
    fn status_as_error(&self) -> Option<HttpError> {
        self.as_ref().ok()?.status_as_error()
    }

    fn is_from_elsewhere(&self, than: &Destination) -> bool {
        self.as_ref().is_ok_and(|it| it.is_from_elsewhere(than))
    }
}

#[cfg(feature = "http")]
impl<Body> Response for http::Response<Body> {
    fn status_as_error(&self) -> Option<HttpError> {
        crate::engine::error::http::check_head(self.status(), self.headers()).err()
    }
}

#[cfg(feature = "reqwest")]
macro_rules! read_reqwest {
    ($builder:ty, $response:ty) => {
        impl MayBeRequest<i32> for $builder {
            fn destination(&self) -> Destination {
                let request = self.try_clone().and_then(|copy| copy.build().ok());
                Destination::new(request.as_ref().map(|request| request.url()))
            }
        }

        impl Response for $response {
            fn status_as_error(&self) -> Option<HttpError> {
                crate::engine::error::http::check_head(self.status(), self.headers()).err()
            }

            fn is_from_elsewhere(&self, than: &Destination) -> bool {
                than.differs_from(self.url())
            }
        }
    };
}
#[cfg(feature = "reqwest")]
read_reqwest!(reqwest::RequestBuilder, reqwest::Response);
#[cfg(all(
    feature = "reqwest",
    not(all(target_family = "wasm", target_os = "unknown"))
))]
read_reqwest!(
    reqwest::blocking::RequestBuilder,
    reqwest::blocking::Response
);
