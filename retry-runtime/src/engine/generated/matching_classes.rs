//! The rungs of `matching` that need `std`: classes, io kinds and our timeout.

use std::io;

use super::chain_ladder::{Opaque, Reaches};
use super::ladder::{Rung1, Rung2, Rung3, Rung5, Rung8};
use super::matching::{Comparison, Cut, Name, found};
use crate::engine::call::outcome::NoValue;
use crate::engine::call::warnings;
use crate::engine::error::TimedOut;
use crate::engine::error::blind_spot::BlindSpot;
use crate::engine::error::chain::{Link, downcast};
use crate::engine::error::on::TimeoutError;
use crate::engine::error::{ErrorClass, class};
use crate::engine::failure::Match;

type NoChain = (Opaque, Opaque);

impl Cut for Option<TimedOut> {
    fn link(&self) -> Option<Link<'_>> {
        self.as_ref().map(|timed_out| timed_out as Link<'_>)
    }
}

#[cfg(feature = "reqwest")]
#[inline]
fn check_version<E, Reach: Reaches<E>>(error: &E) {
    use crate::engine::error::clients::is_of_another_version;
    use crate::engine::events::{EventRef, Warning};
    static WARNED: std::sync::OnceLock<()> = std::sync::OnceLock::new();
    let error_type = std::any::type_name::<E>();
    if is_of_another_version(error_type, || Reach::links(error).next()) && WARNED.set(()).is_ok() {
        EventRef::Warning(Warning::VersionMismatch { error_type }).publish();
    }
}

// A class.
impl<E, Reach: Reaches<E>, Life, C: Cut, T: ErrorClass, Test>
    Rung8<Comparison<'_, E, Reach, Life, C, Name, T, Test>>
{
    #[inline]
    pub fn verdict(&self) -> Match {
        #[cfg(feature = "reqwest")]
        if T::__DRIVERS.is_none_or(<[_]>::is_empty) {
            check_version::<E, Reach>(self.error);
        }
        let mut found = class::test::<T>(Reach::links(self.error), self.cut.link());
        let is_unknown = found.verdict.is_none() && found.reading.cause.is_none();
        if is_unknown && self.site.is_some_and(warnings::searches_blind_spot) {
            let links = Reach::links(self.error);
            found.blind_spot = BlindSpot::find(std::any::type_name::<E>(), links, T::__DRIVERS);
        }
        found
    }
}

// An io kind.
impl<E, Reach: Reaches<E>, Life, C: Cut, Kind, Test: Fn(&io::ErrorKind) -> bool>
    Rung5<Comparison<'_, E, Reach, Life, C, Kind, io::ErrorKind, Test>>
{
    pub fn verdict(&self) -> Match {
        self.any_link(|link| {
            downcast::<io::Error>(link).is_some_and(|error| (self.test)(&error.kind()))
        })
    }
}

// With no chain to look at, a class can still judge a timeout.
impl<E, Life, Test>
    Rung3<Comparison<'_, E, NoChain, Life, Option<TimedOut>, Name, TimeoutError, Test>>
{
    pub fn verdict(&self) -> Match {
        found(self.cut.is_some())
    }
}

impl<E, Life, Kind, Test>
    Rung3<Comparison<'_, E, NoChain, Life, Option<TimedOut>, Kind, TimedOut, Test>>
{
    pub fn verdict(&self) -> Match {
        found(self.cut.is_some())
    }
}

impl<Life, T: ErrorClass, Test>
    Rung2<Comparison<'_, NoValue, NoChain, Life, Option<TimedOut>, Name, T, Test>>
{
    pub fn verdict(&self) -> Match {
        Match {
            verdict: self.cut.link().and_then(T::classify),
            ..Match::NONE
        }
    }
}

impl<E, Life, T: ErrorClass, Test>
    Rung1<Comparison<'_, E, NoChain, Life, Option<TimedOut>, Name, T, Test>>
{
    #[deprecated = "the function's error has no source chain, so this class only sees `timeout`; \
                    derive `retry_runtime::ErrorSource` for the error, or write `TimeoutError` here"]
    pub fn verdict(&self) -> Match {
        Match {
            verdict: self.cut.link().and_then(T::classify),
            ..Match::NONE
        }
    }
}

#[diagnostic::on_unimplemented(
    message = "the function's error, `{Self}`, has no source chain for a class to read",
    label = "this would never match",
    note = "if it is your own type, and a field holds the error, add \
            `#[derive(retry_runtime::ErrorSource)]` to it",
    note = "or name its variants, or use `when = |error| …`"
)]
pub trait HasChain {}

impl<E, Life, T: ErrorClass, Test> Rung1<Comparison<'_, E, NoChain, Life, (), Name, T, Test>> {
    /// Nothing implements the bound: it is here for its message.
    pub fn verdict(&self) -> Match
    where
        E: HasChain,
    {
        found(false)
    }
}
