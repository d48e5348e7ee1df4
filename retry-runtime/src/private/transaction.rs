//! What the option `transaction` needs to know of the user's types.

use std::future::{Ready, ready};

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
