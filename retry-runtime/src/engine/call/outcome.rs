//! Treats `Result` and `Option` alike.

#![allow(missing_docs, reason = "public only to generated code")]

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
    fn into_result(self) -> Result<Self::Value, Self::Error>;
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

    fn into_result(self) -> Self {
        self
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

    fn into_result(self) -> Result<T, NoValue> {
        self.ok_or(NoValue)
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
