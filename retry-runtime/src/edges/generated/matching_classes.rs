//! The rungs of `matching` that need `std`: classes, io kinds and our timeout.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use super::NoValue;
use super::ladder::{Rung1, Rung2, Rung3, Rung5, Rung8};
use super::matching::{Cut, Name, Trial, found};
use super::reach::{Opaque, Reaches};
use crate::classify::chain::{Link, downcast};
use crate::classify::filter::Match;
use crate::classify::on::TimeoutError;
use crate::classify::{ErrorClass, Failure, drivers};
use crate::errors::TimedOut;
use crate::events::log;

type NoChain = (Opaque, Opaque);

impl Cut for Option<TimedOut> {
    fn link(&self) -> Option<Link<'_>> {
        self.as_ref().map(|timed_out| timed_out as Link<'_>)
    }
}

fn check_version(type_name: &'static str, error: Link<'_>) {
    static WARNED: AtomicBool = AtomicBool::new(false);
    if drivers::is_of_another_version(type_name, error) && !WARNED.swap(true, Ordering::Relaxed) {
        log::version_mismatch(type_name);
    }
}

// A class.
impl<E, Reach: Reaches<E>, Life, C: Cut, T: ErrorClass, Test> Rung8<Trial<'_, E, Reach, Life, C, Name, T, Test>> {
    pub fn verdict(&self) -> Match {
        let (links, own) = (|| Reach::links(self.error), Reach::links(self.error).find_map(T::classify));
        if let Some(head) = links().next().filter(|_| !T::__NAMES_DRIVERS) {
            check_version(std::any::type_name::<E>(), head);
        }
        let verdict = own.filter(|verdict| verdict.retries()).or_else(|| T::classify(self.cut.link()?));
        Match { verdict, failure: Some(Failure::of_links(links(), T::__read)), cause: T::__CAUSE }
    }
}

// An io kind.
impl<E, Reach: Reaches<E>, Life, C: Cut, Kind, Test: Fn(&io::ErrorKind) -> bool>
    Rung5<Trial<'_, E, Reach, Life, C, Kind, io::ErrorKind, Test>>
{
    pub fn verdict(&self) -> Match {
        self.any_link(|link| downcast::<io::Error>(link).is_some_and(|error| (self.test)(&error.kind())))
    }
}

// With no chain to look at, a class can still judge a timeout.
impl<E, Life, Test> Rung3<Trial<'_, E, NoChain, Life, Option<TimedOut>, Name, TimeoutError, Test>> {
    pub fn verdict(&self) -> Match {
        found(self.cut.is_some())
    }
}

impl<E, Life, Kind, Test> Rung3<Trial<'_, E, NoChain, Life, Option<TimedOut>, Kind, TimedOut, Test>> {
    pub fn verdict(&self) -> Match {
        found(self.cut.is_some())
    }
}

impl<Life, T: ErrorClass, Test> Rung2<Trial<'_, NoValue, NoChain, Life, Option<TimedOut>, Name, T, Test>> {
    pub fn verdict(&self) -> Match {
        Match { verdict: self.cut.link().and_then(T::classify), ..Match::default() }
    }
}

impl<E, Life, T: ErrorClass, Test> Rung1<Trial<'_, E, NoChain, Life, Option<TimedOut>, Name, T, Test>> {
    #[deprecated = "the function's error has no source chain, so this class only sees `timeout`; implement \
                    `retry_runtime::ErrorSource` for the error, or write `TimeoutError` here"]
    pub fn verdict(&self) -> Match {
        Match { verdict: self.cut.link().and_then(T::classify), ..Match::default() }
    }
}

#[diagnostic::on_unimplemented(
    message = "the function's error, `{Self}`, has no source chain for a class to read",
    label = "this would never match",
    note = "say which error it holds:

impl retry_runtime::ErrorSource for {Self} {{
    fn error_source(&self) -> Option<&(dyn std::error::Error + 'static)> {{
        Some(self.0.as_ref()) // or `Some(&self.0)`, or a `match` on its variants
    }}
}}
",
    note = "or name its variants, or use `when = |error| …`"
)]
pub trait HasChain {}

impl<E, Life, T: ErrorClass, Test> Rung1<Trial<'_, E, NoChain, Life, (), Name, T, Test>> {
    /// Nothing implements the bound: it is here for its message.
    pub fn verdict(&self) -> Match
    where
        E: HasChain,
    {
        found(false)
    }
}
