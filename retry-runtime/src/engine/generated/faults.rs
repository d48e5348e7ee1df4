//! Turns the faults that chaos draws into a function's own result, where its type allows.
//!
//! A ladder would have to know the type at once, and a closure's may only come out later. So there
//! are two impls, and an integer literal leaves the choice open: if both still apply at the end,
//! the literal becomes an `i32`.

use std::io;
use std::marker::PhantomData;

use crate::engine::call::outcome::Outcome;
use crate::engine::error::InjectedFault;
use crate::engine::error::http::HttpError;

pub trait MayTake<Cause, Choice>: Sized {
    const MAKE: Option<fn(Cause) -> Self>;
}

impl<R: Outcome<Error: From<Cause>>, Cause> MayTake<Cause, i32> for R {
    const MAKE: Option<fn(Cause) -> R> = Some(|cause| R::from_error(cause.into()));
}

impl<R, Cause> MayTake<Cause, u8> for R {
    const MAKE: Option<fn(Cause) -> R> = None;
}

pub struct Faults<R, Io, Http>(PhantomData<fn(Io, Http) -> R>);

impl<R: MayTake<io::Error, Io> + MayTake<HttpError, Http>, Io, Http> Faults<R, Io, Http> {
    #[inline]
    pub fn new(_: Io, _: Http) -> Self {
        Self(PhantomData)
    }

    #[inline]
    pub fn takes_io(&self) -> bool {
        <R as MayTake<io::Error, Io>>::MAKE.is_some()
    }

    #[inline]
    pub fn takes_http(&self) -> bool {
        <R as MayTake<HttpError, Http>>::MAKE.is_some()
    }

    /// Gives the fault back if it is for `chaos_error`.
    pub fn convert(&self, fault: InjectedFault) -> Result<R, InjectedFault> {
        match (
            fault,
            <R as MayTake<io::Error, Io>>::MAKE,
            <R as MayTake<HttpError, Http>>::MAKE,
        ) {
            (InjectedFault::Io(error), Some(make), _) => Ok(make(error)),
            (InjectedFault::Http(error), _, Some(make)) => Ok(make(error)),
            (fault, ..) => Err(fault),
        }
    }
}

/// Turns the end of an endless stream into its last item, where its error can be made of an
/// `io::Error`.
pub fn end_of_endless<R: Outcome + MayTake<io::Error, Choice>, Choice>(
    result: R,
    why: io::Error,
    _: Choice,
) -> R {
    match R::MAKE {
        Some(make) if result.split().is_ok() => make(why),
        _ => result,
    }
}
