//! Lets a commit, and the calls inside a transaction, read their errors by the classes in a call's `on`.

use std::marker::PhantomData;

use super::ladder::{Rung, Rung1};
use crate::error::chain::Link;
use crate::error::{Cause, ErrorClass, Failure};
use crate::policy::Verdict;

/// A type in `on`, which may be a class.
pub struct InOn<T: ?Sized>(PhantomData<T>);

#[inline(always)]
pub fn in_on<T: ?Sized>() -> Rung1<InOn<T>> {
    Rung(InOn(PhantomData))
}

impl<T: ErrorClass> Rung1<InOn<T>> {
    pub fn read_link(&self, link: Link<'_>) -> Option<Failure> {
        let known = T::__read(link);
        match T::classify(link) {
            Some(Verdict::Conflict) => Some(Failure { cause: Some(Cause::Conflict), ..known.unwrap_or_default() }),
            _ => known,
        }
    }
}

impl<T: ?Sized> InOn<T> {
    pub fn read_link(&self, _: Link<'_>) -> Option<Failure> {
        None
    }
}

/// Takes what each class has read. One may know a conflict where the others only see a permanent error.
pub fn first_reading(readings: &[Option<Failure>]) -> Option<Failure> {
    let mut known = readings.iter().flatten().copied();
    known.clone().find(Failure::is_conflict).or_else(|| known.next())
}
