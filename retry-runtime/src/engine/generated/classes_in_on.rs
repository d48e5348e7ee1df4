//! Lets a commit, and the calls inside a transaction, read their errors by the classes in a call's
//! `on`.

use std::marker::PhantomData;

use super::ladder::{Rung, Rung1};
use crate::engine::error::chain::Link;
use crate::engine::error::class::reading_by;
use crate::engine::error::{Cause, ErrorClass, Reading};
use crate::engine::policy::Verdict;

/// A type in `on`, which may be a class.
pub struct InOn<T: ?Sized>(PhantomData<T>);

#[inline(always)]
pub fn in_on<T: ?Sized>() -> Rung1<InOn<T>> {
    Rung(InOn(PhantomData))
}

impl<T: ErrorClass> Rung1<InOn<T>> {
    pub fn read_link(&self, link: Link<'_>) -> Option<Reading> {
        let known = reading_by::<T>(link);
        match T::__judge(link, known.as_ref()) {
            Some(Verdict::Conflict) => Some(Reading {
                cause: Some(Cause::Conflict),
                ..known.unwrap_or(Reading::UNKNOWN)
            }),
            _ => known,
        }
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
    pub fn read_link(&self, _: Link<'_>) -> Option<Reading> {
        None
    }

    pub fn is_for_database(&self) -> bool {
        false
    }
}

/// Takes what each class has read. One may know a conflict where the others only see a permanent
/// error.
pub fn first_reading(readings: &[Option<Reading>]) -> Option<Reading> {
    let mut known = readings.iter().flatten().copied();
    known
        .clone()
        .find(Reading::is_conflict)
        .or_else(|| known.next())
}
