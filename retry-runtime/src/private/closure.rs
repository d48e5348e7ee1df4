//! What only `retrying!` has to check, since a closure need not say what it returns.

#[cfg(not(feature = "std"))]
use core::fmt::Error as Readable;
use core::marker::PhantomData;
#[cfg(feature = "std")]
use std::io::Error as Readable;

use super::ladder::{Rung, Rung1};

#[diagnostic::on_unimplemented(
    message = "the error type of this closure is not known from the closure itself",
    label = "`retrying!` has to know it here",
    note = "give it a return type, as in `|| -> io::Result<_> {{ … }}`, or end it in `Ok::<_, MyError>(…)`"
)]
pub trait NotYetKnown {}

// Two, so that the bound tells inference nothing. Then only a type that is still unknown may meet it.
#[diagnostic::do_not_recommend]
impl NotYetKnown for ErrorOfClosure<u8> {}
#[diagnostic::do_not_recommend]
impl NotYetKnown for ErrorOfClosure<i8> {}

pub struct ErrorOfClosure<E>(PhantomData<E>);

#[inline(always)]
pub fn error_of_closure<E>(_: &E) -> Rung1<ErrorOfClosure<E>> {
    Rung(ErrorOfClosure(PhantomData))
}

impl<E: NotYetKnown> Rung1<ErrorOfClosure<E>> {
    /// No build gets past the bound. An error that everything can read keeps that the only message.
    pub fn known<'a>(&self, _: &'a E) -> &'a Readable {
        super::never()
    }
}

impl<E> ErrorOfClosure<E> {
    #[inline(always)]
    pub fn known<'a>(&self, error: &'a E) -> &'a E {
        error
    }
}

#[diagnostic::on_unimplemented(
    message = "this closure returns a future, which `retrying!` would not await",
    label = "a plain closure has to return a `Result` or an `Option`",
    note = "write `retrying!(…, async || call().await).await`"
)]
pub trait NoFuture {}

pub struct ResultOfClosure<R>(PhantomData<R>);

#[inline(always)]
pub fn result_of_closure<R>(_: &R) -> Rung1<ResultOfClosure<R>> {
    Rung(ResultOfClosure(PhantomData))
}

impl<R: Future> Rung1<ResultOfClosure<R>> {
    /// Nothing implements the bound: it is here for its message.
    pub fn finished(&self, _: R) -> R::Output
    where
        R: NoFuture,
    {
        super::never()
    }
}

impl<R> ResultOfClosure<R> {
    #[inline(always)]
    pub fn finished(&self, result: R) -> R {
        result
    }
}
