//! Makes and takes apart a function's result, whether that is a `Result` or an `Option`.

use crate::engine::call::outcome::Outcome;

#[inline(always)]
pub fn split<R: Outcome>(result: &R) -> Result<&R::Value, &R::Error> {
    result.split()
}

/// `Err` holds the error if the fallback is due.
#[inline]
pub fn fallback_due<R: Outcome>(result: R, gave_up: bool) -> Result<R, R::Error> {
    if gave_up {
        result.take_error()
    } else {
        Ok(result)
    }
}

/// Only the error is held across a wait, so that the value need not be `Send`.
#[inline]
pub fn last_error<R: Outcome>(result: R) -> Option<R::Error> {
    result.take_error().err()
}

pub fn from_error<R: Outcome>(error: R::Error) -> R {
    R::from_error(error)
}

pub fn shutdown_error<R: Outcome>(make: impl FnOnce() -> R::Given) -> R {
    R::from_given(make())
}

/// Fails with the error that a hook such as `open_error` makes.
pub fn fail_with<R: Outcome, Cause>(cause: Cause, make: impl FnOnce(Cause) -> R::Error) -> R {
    R::from_error(make(cause))
}

/// Fails with the error that `until_error` makes of a poll's last value.
pub fn fail_poll<R: Outcome>(last: R, make: impl FnOnce(R::Value) -> R::Error) -> R {
    R::from_error(last.into_result().map_or_else(|error| error, make))
}
