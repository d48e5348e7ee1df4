//! Keeps a BEGIN that is cut off from leaving a pooled connection inside a transaction.
//!
//! If its future is dropped between BEGIN and the answer, sqlx sends no ROLLBACK on MySQL, nor
//! before 0.9 on PostgreSQL. The pool then hands that connection out again, and what is written
//! through it is never committed.

use std::future::{Pending, pending};
use std::marker::PhantomData;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use super::candidate::{Candidate, Unknown};
use super::check::KnowsTransaction;
use crate::engine::generated::ladder::{Rung1, Rung2, Rung3};

/// A class whose driver has this pool.
pub trait KnowsPool<Pool> {}

/// A class whose driver has this connection from a pool.
pub trait KnowsConnection<Connection> {
    fn keep_out_of_pool(connection: &mut Connection);
}

/// A handle of a pool, which a BEGIN can take along when it has to outlive its attempt.
pub struct OwnPool<Pool>(Pool);

impl<Class: KnowsPool<T>, T: Clone> Rung3<Candidate<Class, T>> {
    pub fn pool(&self, pool: &T) -> OwnPool<T> {
        OwnPool(pool.clone())
    }
}

impl<Class: KnowsPool<T::Target>, T: Deref<Target: Clone>> Rung2<Candidate<Class, T>> {
    pub fn pool(&self, pool: &T) -> OwnPool<T::Target> {
        OwnPool(T::Target::clone(pool))
    }
}

type Beneath<T> = <<T as Deref>::Target as Deref>::Target;

impl<Class: KnowsPool<Beneath<T>>, T: Deref<Target: Deref<Target: Clone>>>
    Rung1<Candidate<Class, T>>
{
    pub fn pool(&self, pool: &T) -> OwnPool<Beneath<T>> {
        OwnPool(Beneath::<T>::clone(pool))
    }
}

impl<Class: ?Sized, T: ?Sized> Candidate<Class, T> {
    #[inline(always)]
    pub fn pool(&self, _: &T) -> Unknown {
        Unknown
    }

    #[inline(always)]
    pub fn begun_by<R>(&self, _: PhantomData<R>) {}

    #[inline(always)]
    pub fn way_out_of_pool(&self) -> Option<fn(&mut T)> {
        None
    }
}

impl<Class: KnowsConnection<T>, T> Rung3<Candidate<Class, T>> {
    pub fn way_out_of_pool(&self) -> Option<fn(&mut T)> {
        Some(Class::keep_out_of_pool)
    }
}

/// What the classes have made of the receiver of `begin()`.
pub trait Receiver {
    const IS_POOL: bool;
}

impl<Pool> Receiver for OwnPool<Pool> {
    const IS_POOL: bool = true;
}

impl Receiver for Unknown {
    const IS_POOL: bool = false;
}

impl<Class: KnowsTransaction<T>, T> Rung3<Candidate<Class, T>> {
    /// For a function with a `timeout`. Only a constant tells sqlx's databases apart, so this fails
    /// in the build, and not in `cargo check`.
    pub fn begun_by<R: Receiver>(&self, _: PhantomData<R>) {
        const {
            assert!(
                R::IS_POOL || !Class::LEAKS_BEGIN,
                "if `timeout` cut this BEGIN off, later writes through its connection would be \
                 lost; begin in the attribute itself, as in `transaction(tx = \
                 pool.begin().await?)`, and do the helper's other work in the body"
            );
        }
    }
}

pub fn kind_of<R: Receiver>(_: &R) -> PhantomData<R> {
    PhantomData
}

impl<Pool> OwnPool<Pool> {
    pub fn or<Answer>(self, _: Answer) -> Self {
        self
    }

    pub fn if_known(self) -> Option<Self> {
        Some(self)
    }

    pub fn begin_by<F: Future + Send + 'static>(
        self,
        begin: impl FnOnce(Pool) -> F,
    ) -> Finishing<F> {
        Finishing(Some(Box::pin(begin(self.0))))
    }
}

impl Unknown {
    /// Generated code then begins as the user wrote it, and the other arm only has to compile.
    #[inline(always)]
    pub fn if_known(self) -> Option<NoPool> {
        None
    }
}

pub enum NoPool {}

impl NoPool {
    pub fn begin_by<F>(self, _: impl FnOnce(Self) -> F) -> F {
        match self {}
    }

    pub fn begin<T>(self) -> Pending<T> {
        pending()
    }

    pub fn begin_with<T>(self, _: impl Sized) -> Pending<T> {
        pending()
    }

    pub fn begin_with_options<T>(self, _: impl Sized) -> Pending<T> {
        pending()
    }

    pub fn begin_with_config<T>(self, _: impl Sized, _: impl Sized) -> Pending<T> {
        pending()
    }
}

/// If it is dropped early, it goes on in a task of its own. That drops the transaction, which rolls
/// it back.
pub struct Finishing<F: Future + Send + 'static>(Option<Pin<Box<F>>>);

impl<F: Future + Send + 'static> Future for Finishing<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        // Taken out, so that one which has panicked is not polled again.
        let Some(mut begin) = self.0.take() else {
            return Poll::Pending;
        };
        let polled = begin.as_mut().poll(cx);
        if polled.is_pending() {
            self.0 = Some(begin);
        }
        Poll::Ready(ready!(polled))
    }
}

impl<F: Future + Send + 'static> Drop for Finishing<F> {
    fn drop(&mut self) {
        // Outside a tokio runtime, there is no task that could finish it.
        #[cfg(feature = "tokio")]
        if let Some((begin, runtime)) = self
            .0
            .take()
            .zip(tokio::runtime::Handle::try_current().ok())
        {
            let finish: Pin<Box<dyn Future<Output = ()> + Send>> =
                Box::pin(async { drop(begin.await) });
            runtime.spawn(finish);
        }
    }
}

/// A connection that the attempt has taken from a pool. It is closed, and not handed back, if BEGIN
/// gets no answer.
pub struct Borrowed<'a, T: ?Sized> {
    pub connection: &'a mut T,
    way_out_of_pool: Option<fn(&mut T)>,
    has_answer: &'a Answered,
}

#[derive(Default)]
pub struct Answered(AtomicBool);

impl Answered {
    pub fn note<T>(&self, answer: T) -> T {
        self.0.store(true, Relaxed);
        answer
    }

    pub fn watch<'a, T: ?Sized>(
        &'a self,
        way_out_of_pool: Option<fn(&mut T)>,
        connection: &'a mut T,
    ) -> Borrowed<'a, T> {
        Borrowed {
            connection,
            way_out_of_pool,
            has_answer: self,
        }
    }
}

impl<T: ?Sized> Drop for Borrowed<'_, T> {
    fn drop(&mut self) {
        if let Some(keep_out_of_pool) = self
            .way_out_of_pool
            .filter(|_| !self.has_answer.0.load(Relaxed))
        {
            keep_out_of_pool(self.connection);
        }
    }
}

/// Stands in for the method that sqlx has from 0.8.1 on.
pub trait NeverClosedOnDrop {
    fn close_on_drop(&mut self) {}
}

impl<T> NeverClosedOnDrop for T {}
