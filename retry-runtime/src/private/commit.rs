//! What `commit!` and `transaction` expand to: they run a step, and end its commit by the result.
//!
//! The types of that result may only come out later, as that of a Redis reply does, so a ladder cannot look at them.
//! Each question about a type is therefore a trait with two impls, and generated code passes an integer literal for its
//! `Choice`. If both impls still apply at the end, the literal becomes an `i32`.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::chain_ladder::{IsError, LendsError, LendsSharedError, NamesSource, Opaque, PointsToError, Way, links_of};
use crate::error::chain::links;
use crate::scope::{self, Commit};

pub fn begin_commit() -> Commit {
    Commit::of_step()
}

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
    note = "if it is a future, put its `.await` inside, as in `commit!(request.send().await)?`"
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

pub fn commit_answered<T: Answer<Choice>, Choice>(commit: Commit, value: &T, _: Choice) {
    value.end(commit);
}

pub trait Answer<Choice> {
    fn end(&self, commit: Commit);
}

impl<T: MayHoldFailure> Answer<i32> for T {
    fn end(&self, commit: Commit) {
        MayHoldFailure::end(self, commit);
    }
}

impl<T> Answer<u8> for T {
    fn end(&self, commit: Commit) {
        commit.done();
    }
}

/// A value that arrives as `Ok`, and may still say that the step has failed.
pub trait MayHoldFailure {
    fn end(&self, commit: Commit);
}

/// As a `timeout` or a task gives. The inner error's type is out of reach here.
impl<T, E> MayHoldFailure for Result<T, E> {
    fn end(&self, commit: Commit) {
        if self.is_ok() { commit.done() } else { commit.in_doubt() }
    }
}

macro_rules! responses {
    ($($(#[$cfg:meta])* [$($generics:tt)*] $response:ty;)*) => {$(
        $(#[$cfg])*
        impl<$($generics)*> MayHoldFailure for $response {
            fn end(&self, commit: Commit) {
                match crate::error::http::check_head(self.status(), self.headers()) {
                    Ok(()) => commit.done(),
                    Err(error) => commit.failed(&error),
                }
            }
        }
    )*};
}
responses! {
    #[cfg(feature = "http")] [Body] http::Response<Body>;
    #[cfg(feature = "reqwest")] [] reqwest::Response;
    #[cfg(all(feature = "reqwest", not(all(target_family = "wasm", target_os = "unknown"))))] [] reqwest::blocking::Response;
}
