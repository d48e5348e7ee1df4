//! What only `retrying!` has to check, since a closure need not say what it returns.

use core::marker::PhantomData;

use super::ladder::{Rung, Rung1};

pub trait NotYetKnown {}

// Two, so that the bound tells inference nothing. Then only a type that is still unknown may meet
// it.
impl NotYetKnown for ErrorOfClosure<[u8; 0]> {}
impl NotYetKnown for ErrorOfClosure<[i8; 0]> {}
impl<E> NotYetKnown for &E {}

#[diagnostic::on_unimplemented(
    message = "the error type of this closure is not known from the closure itself",
    label = "it has to be known here",
    note = "give it a return type, as in `|| -> Result<_, MyError> {{ … }}`, or end it in \
            `Ok::<_, MyError>(…)`"
)]
// With this supertrait, rustc does not report that bound too, once the type has come out.
pub trait Known: NotYetKnown {
    type Error;

    fn error(self) -> Self::Error;
}

#[diagnostic::do_not_recommend]
impl<'a, E> Known for &'a E {
    type Error = &'a E;

    #[inline(always)]
    fn error(self) -> &'a E {
        self
    }
}

/// Where the bound fails, the result has no type, and so causes no further message.
#[inline(always)]
pub fn known<K: Known>(error: K) -> K::Error {
    error.error()
}

pub struct ErrorOfClosure<E>(PhantomData<E>);

#[inline(always)]
pub fn error_of_closure<E>(_: &E) -> Rung1<ErrorOfClosure<E>> {
    Rung(ErrorOfClosure(PhantomData))
}

impl<E> Rung1<ErrorOfClosure<E>>
where
    ErrorOfClosure<E>: NotYetKnown,
{
    pub fn if_known(&self, _: &E) -> ErrorOfClosure<E> {
        ErrorOfClosure(PhantomData)
    }
}

impl<E> ErrorOfClosure<E> {
    #[inline(always)]
    pub fn if_known<'a>(&self, error: &'a E) -> &'a E {
        error
    }
}

#[diagnostic::on_unimplemented(
    message = "this closure returns a future, which would not be awaited",
    label = "a plain closure has to return a `Result` or an `Option`",
    note = "write it as `async || call().await`"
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
        super::hooks::never()
    }
}

impl<R> ResultOfClosure<R> {
    #[inline(always)]
    pub fn finished(&self, result: R) -> R {
        result
    }
}
