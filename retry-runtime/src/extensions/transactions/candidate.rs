//! Asks each class in `on` about a type, and finishes a commit that may or may not be async.

use std::future::{Ready, ready};
use std::marker::PhantomData;

use crate::engine::generated::ladder::{Rung, Rung3};

/// What `commit()` gave. Its own method is found before that of [`AsyncCommit`], where it applies.
pub struct Committed<T>(pub T);

impl<T, E> Committed<Result<T, E>> {
    pub fn finish(self) -> Ready<Result<T, E>> {
        ready(self.0)
    }
}

pub trait AsyncCommit<F> {
    fn finish(self) -> F;
}

impl<F> AsyncCommit<F> for Committed<F> {
    fn finish(self) -> F {
        self.0
    }
}

/// A type in `on`, which may be a class that knows what to do with a `T`.
pub struct Candidate<Class: ?Sized, T: ?Sized>(PhantomData<fn(&Class, &T)>);

#[inline(always)]
pub fn candidate<Class: ?Sized, T: ?Sized>(_: &T) -> Rung3<Candidate<Class, T>> {
    Rung(Rung(Rung(Candidate(PhantomData))))
}

/// No class so far knows the type. Generated code starts with this, and calls `or` with the answer
/// of each class.
#[derive(Clone, Copy)]
pub struct Unknown;

impl Unknown {
    #[inline(always)]
    pub fn or<Answer>(self, answer: Answer) -> Answer {
        answer
    }
}
