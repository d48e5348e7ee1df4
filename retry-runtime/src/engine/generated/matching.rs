//! Tests one alternative of `on` or `except` against an error. The rungs that are missing here are
//! in `matching_classes`.

use core::error::Error;
use core::marker::PhantomData;

use super::chain_ladder::Reaches;
use super::ladder::{Rung, Rung4, Rung6, Rung7, Rung8};
#[cfg(not(feature = "std"))]
use crate::engine::call::without_std::Site;
use crate::engine::error::chain::{Link, downcast};
use crate::engine::failure::Match;
use crate::engine::policy::Verdict;
#[cfg(feature = "std")]
use crate::engine::site::Site;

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

/// The function's error type may borrow.
pub struct MayBorrow;
/// The macro saw neither a lifetime nor a parameter in the function's error type.
pub struct Owned;

pub struct Comparison<'a, E, Reach, Life, C, Kind, T, Test> {
    pub(super) error: &'a E,
    pub(super) cut: C,
    /// That of the function. It is `None` in `error_class!`.
    #[cfg_attr(not(feature = "std"), expect(dead_code, reason = "only a class asks"))]
    pub(super) site: Option<&'static Site>,
    pub(super) test: Test,
    types: PhantomData<(Reach, Life, Alternative<Kind, T, ()>)>,
}

impl<Kind, T, Test> Alternative<Kind, T, Test> {
    pub fn against<'a, E, Reach, Life, C>(
        self,
        error: &'a E,
        _: Reach,
        _: Life,
        cut: C,
        site: Option<&'static Site>,
    ) -> Rung8<Comparison<'a, E, Reach, Life, C, Kind, T, Test>> {
        Rung(Rung(Rung(Rung(Rung(Rung(Rung(Rung(Comparison {
            error,
            cut,
            site,
            test: self.0,
            types: PhantomData,
        }))))))))
    }
}

impl<E, Reach: Reaches<E>, Life, C: Cut, Kind, T, Test>
    Comparison<'_, E, Reach, Life, C, Kind, T, Test>
{
    pub(super) fn any_link(&self, test: impl Fn(Link<'_>) -> bool) -> Match {
        found(Reach::links(self.error).chain(self.cut.link()).any(test))
    }
}

pub(super) fn found(matched: bool) -> Match {
    Match {
        verdict: matched.then_some(Verdict::Retry),
        ..Match::NONE
    }
}

// An error type anywhere in the chain. It comes before the next rung because an error may also wrap
// its own type.
impl<E, Reach: Reaches<E>, C: Cut, Kind, T: Error + 'static, Test: Fn(&T) -> bool>
    Rung7<Comparison<'_, E, Reach, Owned, C, Kind, T, Test>>
{
    pub fn verdict(&self) -> Match {
        self.any_link(|link| downcast(link).is_some_and(&self.test))
    }
}

// The function's own error type, which needs no trait and may borrow.
impl<E, Reach, Life, C, Kind, Test: Fn(&E) -> bool>
    Rung6<Comparison<'_, E, Reach, Life, C, Kind, E, Test>>
{
    pub fn verdict(&self) -> Match {
        found((self.test)(self.error))
    }
}

// Another error type, in the chain of an error that has parameters.
impl<E, Reach: Reaches<E>, C: Cut, Kind, T: Error + 'static, Test: Fn(&T) -> bool>
    Rung4<Comparison<'_, E, Reach, MayBorrow, C, Kind, T, Test>>
{
    pub fn verdict(&self) -> Match {
        self.any_link(|link| downcast(link).is_some_and(&self.test))
    }
}

#[diagnostic::on_unimplemented(
    message = "the function's error, `{Self}`, can never be or hold a `{T}`",
    label = "this would never match",
    note = "name `{Self}` or one of its variants, or use `when = |error| …`",
    note = "to look through a source chain, the error must implement `std::error::Error` or \
            `ErrorSource`, and what is named must be an `Error`, an `ErrorClass` or an \
            `io::ErrorKind`"
)]
pub trait CanHold<T> {}

impl<E, Reach, Life, C, Kind, T, Test> Comparison<'_, E, Reach, Life, C, Kind, T, Test> {
    /// Nothing implements the bound: it is here for its message.
    pub fn verdict(&self) -> Match
    where
        E: CanHold<T>,
    {
        found(false)
    }
}
