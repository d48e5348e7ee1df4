//! Turns the faults that chaos draws into a function's own result.

pub use std::io::Error as IoError;
use std::marker::PhantomData;
use std::sync::Mutex;
use std::time::Duration;

use super::Outcome;
use super::ladder::{Rung, Rung1};
use crate::call::{Call, Site};
use crate::errors::InjectedFault;
pub use crate::http::HttpError;
use crate::platform::sync::lock;
use crate::platform::timer;
use crate::registry::{Registry, injections};

pub struct Conversion<R, Cause>(PhantomData<fn(Cause) -> R>);

type Maker<Cause, R> = Option<fn(Cause) -> R>;

impl<R: Outcome<Error: From<Cause>>, Cause> Rung1<Conversion<R, Cause>> {
    #[inline(always)]
    pub fn maker(&self) -> Maker<Cause, R> {
        Some(|cause| R::from_error(cause.into()))
    }
}

impl<R, Cause> Conversion<R, Cause> {
    #[inline(always)]
    pub fn maker(&self) -> Maker<Cause, R> {
        None
    }
}

/// The faults of one attempt. The attempt borrows this before they are drawn: only its body tells what `R` is.
pub struct Injection<R>(Mutex<Option<Box<Drawn<R>>>>);

/// The result is only made after the latency, so that it is never held across an await.
struct Drawn<R> {
    latency: Duration,
    error: Option<InjectedFault>,
    makers: (Maker<IoError, R>, Maker<HttpError, R>),
}

impl<R> Injection<R> {
    #[inline(always)]
    pub fn empty() -> Self {
        Self(Mutex::new(None))
    }

    pub fn never(&self) -> R {
        super::never()
    }

    #[inline(always)]
    pub fn conversion<Cause>(&self) -> Rung1<Conversion<R, Cause>> {
        Rung(Conversion(PhantomData))
    }

    #[inline]
    pub fn draw(
        &self,
        call: &mut Call,
        site: &'static Site,
        makers: (Maker<IoError, R>, Maker<HttpError, R>),
        has_hook: bool,
    ) {
        let (takes_io, takes_http) = (has_hook || makers.0.is_some(), has_hook || makers.1.is_some());
        let draw = |registry: &Registry| registry.injections.draw(site.function.name(), takes_io, takes_http);
        let drawn = if injections::any_active() { Registry::with(draw) } else { None };
        call.note_injection(drawn.is_some());
        *lock(&self.0) = drawn.map(|(latency, error)| Box::new(Drawn { latency, error, makers }));
    }

    /// `Some` replaces the attempt: `Ok` with a result, `Err` with a fault for `chaos_error`.
    #[inline]
    pub fn apply_blocking(&self) -> Option<Result<R, InjectedFault>> {
        let drawn = lock(&self.0).take()?;
        timer::block(drawn.latency);
        drawn.fail()
    }

    pub async fn apply(&self) -> Option<Result<R, InjectedFault>> {
        let drawn = lock(&self.0).take()?;
        if !drawn.latency.is_zero() {
            timer::sleep(drawn.latency).await;
        }
        drawn.fail()
    }
}

impl<R> Drawn<R> {
    fn fail(self) -> Option<Result<R, InjectedFault>> {
        Some(match (self.error?, self.makers) {
            (InjectedFault::Io(error), (Some(make), _)) => Ok(make(error)),
            (InjectedFault::Http(error), (_, Some(make))) => Ok(make(error)),
            (fault, _) => Err(fault),
        })
    }
}
