//! Tests one alternative of `on` or `except` against an error.
//!
//! A first ladder finds out how the error's chain is reached. A second picks the test, from what the alternative names.

use std::error::Error;
use std::io;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};

use super::ladder::{Rung, Rung1, Rung2, Rung3, Rung4, Rung5, Rung6, Rung7};
use crate::classify::chain::{Link, downcast, links};
use crate::classify::{ErrorClass, drivers};
use crate::engine::Verdict;
use crate::errors::TimedOut;
use crate::events::log;

pub struct IsError;
pub struct PointsToError;
pub struct Opaque;

/// Carries the `'static` bound, so that only the tests that walk the chain ask for it.
pub trait Reaches<E> {
    fn head(error: &E) -> Link<'_>;
}

impl<E: Error + 'static> Reaches<E> for IsError {
    fn head(error: &E) -> Link<'_> {
        error
    }
}

impl<E: Deref<Target: super::Head>> Reaches<E> for PointsToError {
    fn head(error: &E) -> Link<'_> {
        super::Head::head(&**error)
    }
}

pub struct Unexamined<E>(PhantomData<E>);

pub fn examine<E>(_: &E) -> Rung2<Unexamined<E>> {
    Rung(Rung(Unexamined(PhantomData)))
}

impl<E: Error> Rung2<Unexamined<E>> {
    pub fn reach(&self) -> IsError {
        IsError
    }
}

impl<E: Deref<Target: super::Head>> Rung1<Unexamined<E>> {
    pub fn reach(&self) -> PointsToError {
        PointsToError
    }
}

impl<E> Unexamined<E> {
    pub fn reach(&self) -> Opaque {
        Opaque
    }
}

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
    ) -> Rung7<Trial<'_, E, Reach, Life, C, Kind, T, Test>> {
        Rung(Rung(Rung(Rung(Rung(Rung(Rung(Trial { error, cut, test: self.0, types: PhantomData })))))))
    }
}

impl<E, Reach: Reaches<E>, Life, C: Cut, Kind, T, Test> Trial<'_, E, Reach, Life, C, Kind, T, Test> {
    fn any_link(&self, test: impl Fn(Link<'_>) -> bool) -> Option<Verdict> {
        found(links(Some(Reach::head(self.error))).chain(self.cut.link()).any(test))
    }
}

fn found(matched: bool) -> Option<Verdict> {
    matched.then_some(Verdict::Retry)
}

fn check_version(type_name: &'static str, error: Link<'_>) {
    static WARNED: AtomicBool = AtomicBool::new(false);
    if drivers::is_of_another_version(type_name, error) && !WARNED.swap(true, Ordering::Relaxed) {
        log::version_mismatch(type_name);
    }
}

// A class.
impl<E, Reach: Reaches<E>, Life, C: Cut, T: ErrorClass, Test> Rung7<Trial<'_, E, Reach, Life, C, Name, T, Test>> {
    pub fn verdict(&self) -> Option<Verdict> {
        let head = Reach::head(self.error);
        check_version(std::any::type_name::<E>(), head);
        let own = links(Some(head)).find_map(T::classify);
        own.filter(|verdict| verdict.retries()).or_else(|| T::classify(self.cut.link()?))
    }
}

// An error type anywhere in the chain. It comes before the next rung because an error may also wrap its own type.
impl<E, Reach: Reaches<E>, C: Cut, Kind, T: Error + 'static, Test: Fn(&T) -> bool>
    Rung6<Trial<'_, E, Reach, Owned, C, Kind, T, Test>>
{
    pub fn verdict(&self) -> Option<Verdict> {
        self.any_link(|link| downcast(link).is_some_and(&self.test))
    }
}

// The function's own error type, which needs no trait and may borrow.
impl<E, Reach, Life, C, Kind, Test: Fn(&E) -> bool> Rung5<Trial<'_, E, Reach, Life, C, Kind, E, Test>> {
    pub fn verdict(&self) -> Option<Verdict> {
        found((self.test)(self.error))
    }
}

// An io kind.
impl<E, Reach: Reaches<E>, Life, C: Cut, Kind, Test: Fn(&io::ErrorKind) -> bool>
    Rung4<Trial<'_, E, Reach, Life, C, Kind, io::ErrorKind, Test>>
{
    pub fn verdict(&self) -> Option<Verdict> {
        self.any_link(|link| downcast::<io::Error>(link).is_some_and(|error| (self.test)(&error.kind())))
    }
}

// Another error type, in the chain of an error that has parameters.
impl<E, Reach: Reaches<E>, C: Cut, Kind, T: Error + 'static, Test: Fn(&T) -> bool>
    Rung3<Trial<'_, E, Reach, MayBorrow, C, Kind, T, Test>>
{
    pub fn verdict(&self) -> Option<Verdict> {
        self.any_link(|link| downcast(link).is_some_and(&self.test))
    }
}

// With no chain to look at, a class can still judge a timeout.
impl<E, Life, T: ErrorClass, Test> Rung2<Trial<'_, E, Opaque, Life, Option<TimedOut>, Name, T, Test>> {
    pub fn verdict(&self) -> Option<Verdict> {
        T::classify(self.cut.link()?)
    }
}

impl<E, Life, Kind, Test> Rung1<Trial<'_, E, Opaque, Life, Option<TimedOut>, Kind, TimedOut, Test>> {
    pub fn verdict(&self) -> Option<Verdict> {
        found(self.cut.is_some())
    }
}

#[diagnostic::on_unimplemented(
    message = "the function's error, `{Self}`, can never be or hold a `{T}`",
    label = "this would never match",
    note = "name `{Self}` or one of its variants, or use `when = |error| …`",
    note = "to look through a source chain, the error must implement `std::error::Error`, and what is named must be \
            an `Error`, an `ErrorClass` or an `io::ErrorKind`"
)]
pub trait CanHold<T> {}

impl<E, Reach, Life, C, Kind, T, Test> Trial<'_, E, Reach, Life, C, Kind, T, Test> {
    /// Nothing implements the bound: it is here for its message.
    pub fn verdict(&self) -> Option<Verdict>
    where
        E: CanHold<T>,
    {
        None
    }
}
