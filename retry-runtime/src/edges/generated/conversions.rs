//! Turns a guard's refusal or a timeout into the function's own error, or says how to make that possible.

use std::io;

use super::NoValue;
use crate::errors::{CircuitOpen, LimitExceeded, TimedOut};
use crate::http::HttpError;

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
