//! Lets a commit, and the calls inside a transaction, read their errors by the classes in a call's
//! `on`.

use std::marker::PhantomData;

use super::ladder::{Rung, Rung1};
use crate::engine::error::chain::Link;
use crate::engine::error::class::reading_by;
use crate::engine::error::{Cause, ErrorClass, Reader, Reading};
use crate::engine::guard::Guard;
use crate::engine::policy::Verdict;

/// A type in `on`, which may be a class.
pub struct InOn<T: ?Sized>(PhantomData<T>);

#[inline(always)]
pub fn in_on<T: ?Sized>() -> Rung1<InOn<T>> {
    Rung(InOn(PhantomData))
}

impl<T: ErrorClass> Rung1<InOn<T>> {
    #[inline(always)]
    pub fn as_class(&self) -> Class<T> {
        Class(PhantomData)
    }

    /// Whether the class names some drivers, and none of them speaks HTTP.
    pub fn is_for_database(&self) -> bool {
        const FOR_HTTP: [&str; 5] = ["reqwest", "reqwest_middleware", "tonic", "tower", "ureq"];
        T::__DRIVERS.is_some_and(|drivers| {
            !drivers.is_empty() && !drivers.iter().any(|driver| FOR_HTTP.contains(driver))
        })
    }
}

impl<T: ?Sized> InOn<T> {
    #[inline(always)]
    pub fn as_class(&self) {}

    pub fn is_for_database(&self) -> bool {
        false
    }
}

/// A list of classes, in nested pairs. `()` ends it, and also stands for a type that is no class.
pub trait ReadsLinks {
    fn read(link: Link<'_>) -> Option<Reading>;
}

pub struct Class<T>(PhantomData<T>);

impl<T: ErrorClass> ReadsLinks for Class<T> {
    fn read(link: Link<'_>) -> Option<Reading> {
        let known = reading_by::<T>(link);
        match T::__judge(link, known.as_ref()) {
            Some(Verdict::Conflict) => Some(Reading {
                cause: Some(Cause::Conflict),
                ..known.unwrap_or(Reading::UNKNOWN)
            }),
            _ => known,
        }
    }
}

impl ReadsLinks for () {
    #[inline]
    fn read(_: Link<'_>) -> Option<Reading> {
        None
    }
}

/// The first reading stands, but one class may know a conflict where the others only see a
/// permanent error.
impl<First: ReadsLinks, Rest: ReadsLinks> ReadsLinks for (First, Rest) {
    fn read(link: Link<'_>) -> Option<Reading> {
        let (first, rest) = (First::read(link), Rest::read(link));
        let conflict = first.filter(Reading::is_conflict);
        conflict
            .or(rest.filter(Reading::is_conflict))
            .or(first)
            .or(rest)
    }
}

/// The guard that stands for a function's classes. Its type says all, so it takes no room.
pub struct Classes<List>(PhantomData<fn() -> List>);

impl<List: ReadsLinks> Classes<List> {
    #[inline(always)]
    pub fn new(_: List) -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    pub fn reader(&self) -> Reader {
        List::read
    }
}

impl<List: ReadsLinks> Guard for Classes<List> {
    #[inline(always)]
    fn classes() -> Option<Reader> {
        Some(List::read)
    }

    #[inline(always)]
    fn acts() -> bool {
        false
    }

    fn another(&self) -> Self {
        Self(PhantomData)
    }
}
