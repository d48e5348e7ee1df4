//! Calls the user's closures. Passing through these signatures is what spares them type annotations.

use crate::call::RetryInfo;
use crate::classify::filter::{Filter, UNFILTERED};
use crate::engine::Verdict;

#[inline(always)]
pub fn run<R>(attempt: impl FnOnce() -> R) -> R {
    attempt()
}

/// Gives a closure that is stored before it runs the same kind as one that is passed to [`run`].
#[inline(always)]
pub fn once<R, F: FnOnce() -> R>(attempt: F) -> F {
    attempt
}

/// Stands in code that never runs, to give an expression its type.
pub fn never<R>() -> R {
    unreachable!("generated code only mentions this under `if false`")
}

#[inline(always)]
pub fn until<T>(value: &T, is_wanted: impl FnOnce(&T) -> bool) -> bool {
    is_wanted(value)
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
pub fn retry_ok<'a, T, A: AnswerForValue>(value: &'a T, judge: impl FnOnce(&'a T) -> A) -> Option<Filter> {
    let verdict: Verdict = judge(value).into();
    verdict.retries().then(|| UNFILTERED.when(&(), |()| verdict))
}

#[inline]
pub fn on_retry<'a, E>(error: &'a E, info: &RetryInfo, hook: impl FnOnce(&'a E, &RetryInfo)) {
    hook(error, info);
}

#[inline]
pub fn fallback<R, E>(error: E, fallback: impl FnOnce(E) -> R) -> R {
    fallback(error)
}
