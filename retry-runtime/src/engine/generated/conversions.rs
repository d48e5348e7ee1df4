//! Turns one of the library's own errors into the function's error, or says how to make that
//! possible.
//!
//! Generated code lists the ways to try, as `(ByFrom, (Class, (ByIoError, ())))`, and the first
//! that applies is taken. A ladder would have to know the error's type at once, and a closure's may
//! only come out later. So each way has an impl that takes it and one that passes it over, and an
//! integer literal leaves the choice open. If both still apply at the end, the literal becomes an
//! `i32`, which takes it.

#[cfg(feature = "std")]
use std::io;

use crate::engine::call::outcome::NoValue;
#[cfg(feature = "std")]
use crate::engine::call::outcome::Outcome;
use crate::engine::error::NotReady;
#[cfg(feature = "std")]
use crate::engine::error::{CircuitOpen, LimitExceeded, TimedOut, http::HttpError};

macro_rules! becomes_none {
    ($($cause:ty),*) => {$(
        impl From<$cause> for NoValue {
            fn from(_: $cause) -> Self {
                Self
            }
        }
    )*};
}
becomes_none!(NotReady);
#[cfg(feature = "std")]
becomes_none!(CircuitOpen, LimitExceeded, TimedOut, io::Error, HttpError);

/// A way to make an `E`.
pub trait Way<Cause, E> {
    fn convert(cause: Cause) -> E;
}

pub struct ByFrom;

impl<Cause, E: From<Cause>> Way<Cause, E> for ByFrom {
    fn convert(cause: Cause) -> E {
        cause.into()
    }
}

pub struct ByIoError;

#[cfg(feature = "std")]
impl<Cause: Into<io::Error>, E: From<io::Error>> Way<Cause, E> for ByIoError {
    fn convert(cause: Cause) -> E {
        cause.into().into()
    }
}

/// A class whose drivers include the one that has this error. `error_class!` implements it.
#[cfg(feature = "std")]
pub trait Converts<E> {
    fn convert(cause: io::Error) -> E;
}

pub struct ByClass<Class>(Class);

#[cfg(feature = "std")]
impl<Cause: Into<io::Error>, E, Class: Converts<E>> Way<Cause, E> for ByClass<Class> {
    fn convert(cause: Cause) -> E {
        Class::convert(cause.into())
    }
}

/// A conversion that a function can do without. `MAKE` is `None` if none of the ways applies.
#[cfg(feature = "std")]
pub trait MayTake<Cause, Ways, Choices>: Sized {
    const MAKE: Option<fn(Cause) -> Self>;
}

#[cfg(feature = "std")]
impl<R, Cause, First, Later, Choices> MayTake<Cause, (First, Later), (i32, Choices)> for R
where
    R: Outcome,
    First: Way<Cause, R::Error>,
{
    const MAKE: Option<fn(Cause) -> R> = Some(|cause| R::from_error(First::convert(cause)));
}

#[cfg(feature = "std")]
impl<R, Cause, First, Later, Choices> MayTake<Cause, (First, Later), (u8, Choices)> for R
where
    R: MayTake<Cause, Later, Choices>,
{
    const MAKE: Option<fn(Cause) -> R> = <R as MayTake<Cause, Later, Choices>>::MAKE;
}

#[cfg(feature = "std")]
impl<R, Cause> MayTake<Cause, (), ()> for R {
    const MAKE: Option<fn(Cause) -> R> = None;
}

/// Turns the end of an endless stream into its last item, where its error can be made of an
/// `io::Error`.
#[cfg(feature = "std")]
pub fn end_of_endless<R, Choice>(result: R, why: io::Error, _: Choice) -> R
where
    R: Outcome + MayTake<io::Error, (ByFrom, ()), (Choice, ())>,
{
    match R::MAKE {
        Some(make) if result.split().is_ok() => make(why),
        _ => result,
    }
}

// A trait for each, since the message belongs to the trait. A macro for them would show in the
// user's error.

#[cfg(feature = "std")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no way to say that the circuit breaker is open",
    label = "an open breaker refuses the attempt, so there is no error from the body to return",
    note = "add `open_error = |open| …` to the attribute",
    note = "or, if the error is a type of your own crate, give it a `From<std::io::Error>` or a \
            `From<retry_runtime::CircuitOpen>`"
)]
pub trait FromCircuitOpen<Ways, Choices> {
    fn convert(cause: CircuitOpen) -> Self;
}

#[cfg(feature = "std")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no way to say that an attempt timed out",
    label = "the attempt is cancelled, so there is no error from the body to return",
    note = "add `timeout_error = |timed_out| …` to the attribute",
    note = "or, if the error is a type of your own crate, give it a `From<std::io::Error>` or a \
            `From<retry_runtime::TimedOut>`"
)]
pub trait FromTimedOut<Ways, Choices> {
    fn convert(cause: TimedOut) -> Self;
}

#[cfg(feature = "std")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no way to say that the limiter refused the call",
    label = "a limiter may refuse the attempt, so there is no error from the body to return",
    note = "add `limiter_error = |refusal| …` to the attribute",
    note = "or, if the error is a type of your own crate, give it a `From<std::io::Error>` or a \
            `From<retry_runtime::LimitExceeded>`"
)]
pub trait FromLimitExceeded<Ways, Choices> {
    fn convert(cause: LimitExceeded) -> Self;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` has no way to say that a poll never became true",
    label = "if this is still false at the end, there is no error from the body to return",
    note = "add `until_error = |last| …` to the attribute",
    note = "or, if the error is a type of your own crate, give it a `From<std::io::Error>` or a \
            `From<retry_runtime::NotReady>`"
)]
pub trait FromNotReady<Ways, Choices> {
    fn convert(cause: NotReady) -> Self;
}

macro_rules! conversions {
    ($($cause:ty => $trait:ident,)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<E, First: Way<$cause, E>, Later, Choices> $trait<(First, Later), (i32, Choices)> for E {
            fn convert(cause: $cause) -> Self {
                First::convert(cause)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<E: $trait<Later, Choices>, First, Later, Choices> $trait<(First, Later), (u8, Choices)> for E {
            fn convert(cause: $cause) -> Self {
                <E as $trait<Later, Choices>>::convert(cause)
            }
        }
    )*};
}
conversions!(NotReady => FromNotReady,);
#[cfg(feature = "std")]
conversions!(CircuitOpen => FromCircuitOpen, LimitExceeded => FromLimitExceeded, TimedOut => FromTimedOut,);

pub fn from_until<Ways, E: FromNotReady<Ways, Choices>, Choices>(_: Choices) -> fn(NotReady) -> E {
    E::convert
}

#[cfg(feature = "std")]
pub fn from_breaker<Ways, E: FromCircuitOpen<Ways, Choices>, Choices>(
    _: Choices,
) -> fn(CircuitOpen) -> E {
    E::convert
}

#[cfg(feature = "std")]
pub fn from_limiter<Ways, E: FromLimitExceeded<Ways, Choices>, Choices>(
    _: Choices,
) -> fn(LimitExceeded) -> E {
    E::convert
}

#[cfg(feature = "std")]
pub fn from_timeout<Ways, E: FromTimedOut<Ways, Choices>, Choices>(
    _: Choices,
) -> fn(TimedOut) -> E {
    E::convert
}
