//! Tests one alternative of `on` or `except` against an error.

use std::error::Error;
use std::io;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering};

use super::NoValue;
use super::ladder::{Rung, Rung1, Rung2, Rung3, Rung4, Rung5, Rung6, Rung7, Rung8};
use super::reach::{Opaque, Reaches};
use crate::classify::chain::{Link, downcast};
use crate::classify::filter::Match;
use crate::classify::on::TimeoutError;
use crate::classify::{ErrorClass, Failure, drivers};
use crate::engine::Verdict;
use crate::errors::TimedOut;
use crate::events::log;

type NoChain = (Opaque, Opaque);

/// The alternative names a type, which may be a class.
pub struct Name;
/// The alternative is a pattern.
pub struct Pattern;

pub struct Alternative<Kind, T, Test>(Test, PhantomData<fn(Kind, &T)>);

pub fn name<T>() -> Alternative<Name, T, fn(&T) -> bool> {
    Alternative(|_| true, PhantomData)
}

pub fn pattern<T, Test: Fn(&T) -> bool>(test: Test) -> Alternative<Pattern, T, Test> {
    Alternative(test, PhantomData)
}

/// `()` if the function has no `timeout`; otherwise whether it cut this attempt off.
pub trait Cut {
    fn link(&self) -> Option<Link<'_>>;
}

impl Cut for () {
    fn link(&self) -> Option<Link<'_>> {
        None
    }
}

impl Cut for Option<TimedOut> {
    fn link(&self) -> Option<Link<'_>> {
        self.as_ref().map(|timed_out| timed_out as Link<'_>)
    }
}

/// The function's error type may borrow.
pub struct MayBorrow;
/// The macro saw neither a lifetime nor a parameter in the function's error type.
pub struct Owned;

pub struct Trial<'a, E, Reach, Life, C, Kind, T, Test> {
    error: &'a E,
    cut: C,
    test: Test,
    types: PhantomData<(Reach, Life, Alternative<Kind, T, ()>)>,
}

impl<Kind, T, Test> Alternative<Kind, T, Test> {
    pub fn against<E, Reach, Life, C>(
        self,
        error: &E,
        _: Reach,
        _: Life,
        cut: C,
    ) -> Rung8<Trial<'_, E, Reach, Life, C, Kind, T, Test>> {
        Rung(Rung(Rung(Rung(Rung(Rung(Rung(Rung(Trial { error, cut, test: self.0, types: PhantomData }))))))))
    }
}

impl<E, Reach: Reaches<E>, Life, C: Cut, Kind, T, Test> Trial<'_, E, Reach, Life, C, Kind, T, Test> {
    fn any_link(&self, test: impl Fn(Link<'_>) -> bool) -> Match {
        found(Reach::links(self.error).chain(self.cut.link()).any(test))
    }
}

fn found(matched: bool) -> Match {
    Match { verdict: matched.then_some(Verdict::Retry), ..Match::default() }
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

// An error type anywhere in the chain. It comes before the next rung because an error may also wrap its own type.
impl<E, Reach: Reaches<E>, C: Cut, Kind, T: Error + 'static, Test: Fn(&T) -> bool>
    Rung7<Trial<'_, E, Reach, Owned, C, Kind, T, Test>>
{
    pub fn verdict(&self) -> Match {
        self.any_link(|link| downcast(link).is_some_and(&self.test))
    }
}

// The function's own error type, which needs no trait and may borrow.
impl<E, Reach, Life, C, Kind, Test: Fn(&E) -> bool> Rung6<Trial<'_, E, Reach, Life, C, Kind, E, Test>> {
    pub fn verdict(&self) -> Match {
        found((self.test)(self.error))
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

// Another error type, in the chain of an error that has parameters.
impl<E, Reach: Reaches<E>, C: Cut, Kind, T: Error + 'static, Test: Fn(&T) -> bool>
    Rung4<Trial<'_, E, Reach, MayBorrow, C, Kind, T, Test>>
{
    pub fn verdict(&self) -> Match {
        self.any_link(|link| downcast(link).is_some_and(&self.test))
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

#[diagnostic::on_unimplemented(
    message = "the function's error, `{Self}`, can never be or hold a `{T}`",
    label = "this would never match",
    note = "name `{Self}` or one of its variants, or use `when = |error| …`",
    note = "to look through a source chain, the error must implement `std::error::Error` or `ErrorSource`, and what \
            is named must be an `Error`, an `ErrorClass` or an `io::ErrorKind`"
)]
pub trait CanHold<T> {}

impl<E, Reach, Life, C, Kind, T, Test> Trial<'_, E, Reach, Life, C, Kind, T, Test> {
    /// Nothing implements the bound: it is here for its message.
    pub fn verdict(&self) -> Match
    where
        E: CanHold<T>,
    {
        found(false)
    }
}
