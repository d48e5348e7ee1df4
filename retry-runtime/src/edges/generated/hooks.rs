//! Calls the user's closures. Passing through these signatures is what spares them type annotations.

use crate::call::RetryInfo;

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

#[inline]
pub fn on_retry<'a, E>(error: &'a E, info: &RetryInfo, hook: impl FnOnce(&'a E, &RetryInfo)) {
    hook(error, info);
}

#[inline]
pub fn fallback<R, E>(error: E, fallback: impl FnOnce(E) -> R) -> R {
    fallback(error)
}
