//! Calls the user's closures. Passing through these signatures is what spares them type
//! annotations.

use core::future::poll_fn;
use core::pin::pin;

use crate::engine::call::Judgement;
use crate::engine::call::call_info::CallInfo;
use crate::engine::call::outcome::Outcome;
use crate::engine::call::retry_info::RetryInfo;
use crate::engine::policy::Verdict;

#[inline(always)]
pub fn run<R>(attempt: impl FnOnce() -> R) -> R {
    attempt()
}

/// Stands in code that never runs, to give an expression its type.
pub fn never<R>() -> R {
    unreachable!("generated code only mentions this where it cannot get")
}

/// Only the guards that a function names can refuse it, and the macro handles each of those. Were
/// it otherwise, the body must not run.
#[cold]
pub fn unknown_refusal<Refusal>(_: Refusal) -> ! {
    unreachable!("a guard has refused the call, and `#[retry]` has no error for that refusal")
}

#[inline(always)]
pub fn until<T, E>(value: &T, is_wanted: impl FnOnce(&T) -> bool) -> Judgement<E> {
    if is_wanted(value) {
        Judgement::success()
    } else {
        Judgement::NOT_YET
    }
}

/// For the source of an endless stream that has ended cleanly.
#[inline(always)]
pub fn reopen<E>() -> Judgement<E> {
    Judgement::NOT_YET
}

#[diagnostic::on_unimplemented(
    message = "`retry_ok` must give a `bool` or a `Verdict`, not `{Self}`",
    label = "expected `bool` or `Verdict`"
)]
pub trait AnswerForValue: Into<Verdict> {}

#[diagnostic::do_not_recommend]
impl AnswerForValue for bool {}
#[diagnostic::do_not_recommend]
impl AnswerForValue for Verdict {}

/// `None` if the value is accepted.
#[inline(always)]
pub fn retry_ok<'a, T, E, A: AnswerForValue>(
    value: &'a T,
    judge: impl FnOnce(&'a T) -> A,
) -> Option<Judgement<E>> {
    let verdict: Verdict = judge(value).into();
    verdict
        .retries()
        .then(|| Judgement::failed(None).when(verdict))
}

#[inline]
pub fn on_retry<'a, E>(error: &'a E, info: &RetryInfo, hook: impl FnOnce(&'a E, &RetryInfo)) {
    hook(error, info);
}

/// Runs `fallback` or `on_doubt`, where the callers' deadline and their limits on retries do not
/// apply.
#[inline]
pub fn fallback<R, E>(error: E, fallback: impl FnOnce(E) -> R) -> R {
    #[cfg(feature = "std")]
    let _lifted =
        crate::engine::scope::Inheritance::new(crate::engine::scope::Inherited::lift_limits);
    fallback(error)
}

pub async fn async_fallback<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    poll_fn(|cx| fallback(cx, |cx| future.as_mut().poll(cx))).await
}

#[inline]
pub fn map_err<R: Outcome>(
    result: R,
    info: impl FnOnce() -> CallInfo,
    map: impl FnOnce(R::Error, &CallInfo) -> R::Error,
) -> R {
    result
        .take_error()
        .unwrap_or_else(|error| R::from_error(map(error, &info())))
}
