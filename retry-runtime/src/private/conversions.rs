//! Turns a guard's refusal or a timeout into the function's own error, or says how to make that possible.

use std::io;

use crate::call::outcome::NoValue;
use crate::error::http::HttpError;
use crate::error::{CircuitOpen, LimitExceeded, TimedOut};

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

// A trait for each, since the message belongs to the trait. A macro for them would show in the user's error.

#[diagnostic::on_unimplemented(
    message = "`{Self}` has no way to say that the circuit breaker is open",
    label = "an open breaker refuses the attempt, so there is no error from the body to return",
    note = "add `open_error = |open| …` to the attribute",
    note = "or, if the error is a type of your own crate, give it a `From<retry_runtime::CircuitOpen>`"
)]
pub trait FromCircuitOpen<Classes, Way> {
    fn convert(cause: CircuitOpen) -> Self;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` has no way to say that an attempt timed out",
    label = "the attempt is cancelled, so there is no error from the body to return",
    note = "add `timeout_error = |timed_out| …` to the attribute",
    note = "or, if the error is a type of your own crate, give it a `From<retry_runtime::TimedOut>`"
)]
pub trait FromTimedOut<Classes, Way> {
    fn convert(cause: TimedOut) -> Self;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` has no way to say that the limiter refused the call",
    label = "a limiter may refuse the attempt, so there is no error from the body to return",
    note = "add `limiter_error = |refusal| …` to the attribute",
    note = "or, if the error is a type of your own crate, give it a `From<retry_runtime::LimitExceeded>`"
)]
pub trait FromLimitExceeded<Classes, Way> {
    fn convert(cause: LimitExceeded) -> Self;
}

/// A class whose drivers include the one that has this error. `error_class!` implements it.
pub trait Converts<E> {
    fn convert(cause: io::Error) -> E;
}

pub struct ByFrom;
pub struct ByFirstClass;
pub struct ByLaterClass<Way>(Way);

/// `Classes` are the types in `on`, as `(A, (B, ()))`. Inference finds the one `Way` that leads to the error.
macro_rules! conversions {
    ($($cause:ty => $trait:ident,)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<E: From<$cause>> $trait<(), ByFrom> for E {
            fn convert(cause: $cause) -> Self {
                cause.into()
            }
        }

        #[diagnostic::do_not_recommend]
        impl<E, First: Converts<E>, Later> $trait<(First, Later), ByFirstClass> for E {
            fn convert(cause: $cause) -> Self {
                First::convert(cause.into())
            }
        }

        #[diagnostic::do_not_recommend]
        impl<E: $trait<Later, Way>, First, Later, Way> $trait<(First, Later), ByLaterClass<Way>> for E {
            fn convert(cause: $cause) -> Self {
                <E as $trait<Later, Way>>::convert(cause)
            }
        }
    )*};
}
conversions!(CircuitOpen => FromCircuitOpen, LimitExceeded => FromLimitExceeded, TimedOut => FromTimedOut,);

pub fn from_breaker<Classes, E: FromCircuitOpen<Classes, Way>, Way>(cause: CircuitOpen) -> E {
    E::convert(cause)
}

pub fn from_limiter<Classes, E: FromLimitExceeded<Classes, Way>, Way>(cause: LimitExceeded) -> E {
    E::convert(cause)
}

pub fn from_timeout<Classes, E: FromTimedOut<Classes, Way>, Way>(cause: TimedOut) -> E {
    E::convert(cause)
}
