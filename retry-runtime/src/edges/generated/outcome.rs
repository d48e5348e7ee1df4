//! Treats `Result` and `Option` alike.

use std::{fmt, io};

use crate::errors::{CircuitOpen, LimitExceeded, TimedOut};
use crate::http::HttpError;

#[diagnostic::on_unimplemented(
    message = "`#[retry]` needs a function that returns a `Result` or an `Option`, not `{Self}`",
    label = "this cannot tell a failure from a success",
    note = "return `Result<{Self}, E>`, or `Option<{Self}>` with `None` as the failure"
)]
pub trait Outcome: Sized {
    type Value;
    type Error;
    /// What `shutdown_error` gives.
    type Given;

    fn split(&self) -> Result<&Self::Value, &Self::Error>;
    fn from_error(error: Self::Error) -> Self;
    fn from_given(given: Self::Given) -> Self;
    /// Takes the error out, or gives a success back.
    fn take_error(self) -> Result<Self, Self::Error>;
}

#[diagnostic::do_not_recommend]
impl<T, E> Outcome for Result<T, E> {
    type Value = T;
    type Error = E;
    type Given = E;

    #[inline(always)]
    fn split(&self) -> Result<&T, &E> {
        self.as_ref()
    }

    fn from_error(error: E) -> Self {
        Err(error)
    }

    fn from_given(error: E) -> Self {
        Err(error)
    }

    fn take_error(self) -> Result<Self, E> {
        self.map(Ok)
    }
}

#[diagnostic::do_not_recommend]
impl<T> Outcome for Option<T> {
    type Value = T;
    type Error = NoValue;
    type Given = ();

    #[inline(always)]
    fn split(&self) -> Result<&T, &NoValue> {
        self.as_ref().ok_or(&NoValue)
    }

    fn from_error(_: NoValue) -> Self {
        None
    }

    fn from_given((): ()) -> Self {
        None
    }

    fn take_error(self) -> Result<Self, NoValue> {
        self.map(Some).ok_or(NoValue)
    }
}

/// The error of a function that returns `Option`.
#[derive(Clone, Copy, Debug)]
pub struct NoValue;

impl fmt::Display for NoValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("None")
    }
}

macro_rules! becomes_none {
    ($($cause:ty),*) => {$(
        impl From<$cause> for NoValue {
            fn from(_: $cause) -> Self {
                Self
            }
        }
    )*};
}
becomes_none!(CircuitOpen, LimitExceeded, TimedOut, io::Error, HttpError);

#[inline(always)]
pub fn split<R: Outcome>(result: &R) -> Result<&R::Value, &R::Error> {
    result.split()
}

/// `Err` holds the error if the fallback is due.
#[inline]
pub fn fallback_due<R: Outcome>((result, gave_up): (R, bool)) -> Result<R, R::Error> {
    if gave_up { result.take_error() } else { Ok(result) }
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

#[diagnostic::on_unimplemented(
    message = "`{Self}` has no way to say that the circuit breaker is open",
    label = "an open breaker refuses the attempt, so there is no error from the body to return",
    note = "either implement `From<retry_runtime::CircuitOpen>` for `{Self}`",
    note = "or add `open_error = |open| …` to the attribute"
)]
pub trait FromCircuitOpen {
    fn convert(open: CircuitOpen) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<CircuitOpen>> FromCircuitOpen for E {
    fn convert(open: CircuitOpen) -> Self {
        open.into()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` has no way to say that an attempt timed out",
    label = "the attempt is cancelled, so there is no error from the body to return",
    note = "either implement `From<retry_runtime::TimedOut>` for `{Self}`",
    note = "or add `timeout_error = |timed_out| …` to the attribute"
)]
pub trait FromTimedOut {
    fn convert(timed_out: TimedOut) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<TimedOut>> FromTimedOut for E {
    fn convert(timed_out: TimedOut) -> Self {
        timed_out.into()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` has no way to say that the limiter refused the call",
    label = "a limiter may refuse the attempt, so there is no error from the body to return",
    note = "either implement `From<retry_runtime::LimitExceeded>` for `{Self}`",
    note = "or add `limiter_error = |refusal| …` to the attribute"
)]
pub trait FromLimitExceeded {
    fn convert(refusal: LimitExceeded) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<LimitExceeded>> FromLimitExceeded for E {
    fn convert(refusal: LimitExceeded) -> Self {
        refusal.into()
    }
}

pub fn from_limiter<E: FromLimitExceeded>(refusal: LimitExceeded) -> E {
    E::convert(refusal)
}

pub fn from_breaker<E: FromCircuitOpen>(open: CircuitOpen) -> E {
    E::convert(open)
}

pub fn from_timeout<E: FromTimedOut>(timed_out: TimedOut) -> E {
    E::convert(timed_out)
}
