//! Turns the faults that chaos draws into a function's own result, where its type allows.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use std::io;

use crate::engine::error::InjectedFault;
use crate::engine::error::http::HttpError;
use crate::engine::generated::conversions::{ByFrom, MayTake, Way};

pub struct Faults<R> {
    from_io: Option<fn(io::Error) -> R>,
    from_http: Option<fn(HttpError) -> R>,
}

impl<R> Faults<R> {
    /// `Ways` are those to try for an io error.
    #[inline]
    pub fn new<Ways, IoChoices, HttpChoices>(_: IoChoices, _: HttpChoices) -> Self
    where
        R: MayTake<io::Error, Ways, IoChoices> + MayTake<HttpError, (ByFrom, ()), HttpChoices>,
    {
        Self {
            from_io: <R as MayTake<io::Error, Ways, IoChoices>>::MAKE,
            from_http: <R as MayTake<HttpError, (ByFrom, ()), HttpChoices>>::MAKE,
        }
    }

    #[inline]
    pub fn takes_io(&self) -> bool {
        self.from_io.is_some()
    }

    #[inline]
    pub fn takes_http(&self) -> bool {
        self.from_http.is_some()
    }

    /// Chaos only draws the faults that this has said it takes.
    pub fn convert(&self, fault: InjectedFault) -> Option<R> {
        match fault {
            InjectedFault::Io(error) => self.from_io.map(|make| make(error)),
            InjectedFault::Http(error) => self.from_http.map(|make| make(error)),
        }
    }
}

/// A class that can make an error of its driver at this position. `error_class!` implements it.
pub trait MakesFaults<const DRIVER: usize> {
    type Error;

    fn make(cause: io::Error) -> Self::Error;
}

pub struct ByDriver<Class, const DRIVER: usize>(Class);

impl<E, Class, const DRIVER: usize> Way<io::Error, E> for ByDriver<Class, DRIVER>
where
    Class: MakesFaults<DRIVER>,
    E: From<Class::Error>,
{
    fn convert(cause: io::Error) -> E {
        Class::make(cause).into()
    }
}
