//! Turns the faults that chaos draws into a function's own result.

pub use std::io::Error as IoError;
use std::marker::PhantomData;

use super::Outcome;
use super::ladder::{Rung, Rung1};
use crate::InjectedFault;
use crate::chaos::Drawn;
pub use crate::http::HttpError;
use crate::world::{Registry, timer};

pub struct Conversion<R, Cause>(PhantomData<fn(Cause) -> R>);

#[inline(always)]
pub fn conversion<R, Cause>() -> Rung1<Conversion<R, Cause>> {
    Rung(Conversion(PhantomData))
}

impl<R: Outcome<Error: From<Cause>>, Cause> Rung1<Conversion<R, Cause>> {
    #[inline(always)]
    pub fn maker(&self) -> Option<fn(Cause) -> R> {
        Some(|cause| R::from_error(cause.into()))
    }
}

impl<R, Cause> Conversion<R, Cause> {
    #[inline(always)]
    pub fn maker(&self) -> Option<fn(Cause) -> R> {
        None
    }
}

/// The ways in which a function's result can be made from a fault.
pub struct Makers<R> {
    pub io: Option<fn(IoError) -> R>,
    pub http: Option<fn(HttpError) -> R>,
    pub has_hook: bool,
}

impl<R> Makers<R> {
    #[inline]
    pub(crate) fn draw(self, function: &'static str) -> Strike<R> {
        if !crate::chaos::any_injected() {
            return Strike(None);
        }
        let (takes_io, takes_http) = (self.has_hook || self.io.is_some(), self.has_hook || self.http.is_some());
        let drawn = Registry::with(|registry| registry.faults.draw(function, takes_io, takes_http));
        Strike(drawn.map(|drawn| Box::new((drawn, self))))
    }
}

/// The faults of one attempt. The result is only made after the latency, so it is never held across an await.
pub struct Strike<R>(Option<Box<(Drawn, Makers<R>)>>);

impl<R> Strike<R> {
    #[inline]
    pub(crate) fn is_armed(&self) -> bool {
        self.0.is_some()
    }

    /// `Some` replaces the attempt: `Ok` with a result, `Err` with a fault for `chaos_error`.
    #[inline]
    pub fn land_blocking(self) -> Option<Result<R, InjectedFault>> {
        let armed = self.0?;
        timer::block(armed.0.latency);
        Self::fail(*armed)
    }

    pub async fn land(self) -> Option<Result<R, InjectedFault>> {
        let armed = self.0?;
        if !armed.0.latency.is_zero() {
            timer::sleep(armed.0.latency).await;
        }
        Self::fail(*armed)
    }

    fn fail((drawn, makers): (Drawn, Makers<R>)) -> Option<Result<R, InjectedFault>> {
        Some(match (drawn.error?, makers.io, makers.http) {
            (InjectedFault::Io(error), Some(make), _) => Ok(make(error)),
            (InjectedFault::Http(error), _, Some(make)) => Ok(make(error)),
            (fault, ..) => Err(fault),
        })
    }
}
