//! Treats `Result` and `Option` alike.

use core::fmt;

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
