//! What the option `transaction` needs to know of the user's types.

use std::future::{Ready, ready};
use std::marker::PhantomData;

use super::ladder::{Rung, Rung1};
use crate::error::chain::{Link, links};
use crate::error::{ErrorClass, class};
use crate::policy::Verdict;

/// What `commit()` gave. Its own method is found before that of [`AsyncCommit`], where it applies.
pub struct Commit<T>(pub T);

impl<T, E> Commit<Result<T, E>> {
    pub fn finish(self) -> Ready<Result<T, E>> {
        ready(self.0)
    }
}

pub trait AsyncCommit<F> {
    fn finish(self) -> F;
}

impl<F> AsyncCommit<F> for Commit<F> {
    fn finish(self) -> F {
        self.0
    }
}

/// A type in `on`, which may be a class.
pub struct InOn<T: ?Sized>(PhantomData<T>);

pub fn in_on<T: ?Sized>() -> Rung1<InOn<T>> {
    Rung(InOn(PhantomData))
}

impl<T: ErrorClass> Rung1<InOn<T>> {
    pub fn sees_spoiled_transaction(&self, error: Link<'_>) -> bool {
        let found = class::test::<T, _>(|| links(Some(error)), None);
        found.verdict == Some(Verdict::Conflict) || found.failure.is_some_and(|failure| failure.spoils_transaction())
    }
}

impl<T: ?Sized> InOn<T> {
    pub fn sees_spoiled_transaction(&self, _: Link<'_>) -> bool {
        false
    }
}
