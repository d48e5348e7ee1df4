//! Takes the options whose values may be of several types.
//!
//! A ladder looks at the value and gives a taker, whose parameter the value then coerces to. The
//! top rung and the ground have the plain type, so that `x.into()` is inferred, any pointer derefs,
//! and a wrong type gets rustc's usual message.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::computed_names::ByComputedName;
use crate::engine::breaker::Breaker;
use crate::engine::budget::Budget;
use crate::engine::generated::ladder::{Rung, Rung1, Rung2, Rung3};
use crate::engine::policy::Policy;
use crate::engine::time::signal::{Flag, WhenReady, WhenTrue};
use crate::extensions::limiter::Limiter;

/// A value of type `T`, for an option whose plain type is `Plain`.
pub struct Offer<Plain, T>(PhantomData<fn(Plain, T)>);

#[inline(always)]
pub fn offer<Plain, T>(_: &T) -> Rung3<Offer<Plain, T>> {
    Rung(Rung(Rung(Offer(PhantomData))))
}

pub struct TakesPlain<Plain>(PhantomData<Plain>);
pub struct TakesChoice<Plain>(PhantomData<Plain>);

// A pointer's target may be left to inference too, as in `x.borrow()`.
macro_rules! plain_rungs {
    ($($rung:ty),*) => {$(
        impl<Plain> $rung {
            #[inline(always)]
            pub fn taker(&self) -> TakesPlain<Plain> {
                TakesPlain(PhantomData)
            }
        }
    )*};
}
plain_rungs!(
    Rung3<Offer<Plain, Plain>>,
    Rung2<Offer<Plain, &Plain>>,
    Rung2<Offer<Plain, Arc<Plain>>>
);

impl<Plain, T: Choice<Plain>> Rung1<Offer<Plain, T>> {
    #[inline(always)]
    pub fn taker(&self) -> TakesChoice<Plain> {
        TakesChoice(PhantomData)
    }
}

impl<Plain, T> Offer<Plain, T> {
    #[inline(always)]
    pub fn taker(&self) -> TakesPlain<Plain> {
        TakesPlain(PhantomData)
    }
}

pub enum Chosen<'a, Plain> {
    Nothing,
    Value(&'a Plain),
    Name(&'static str),
}

pub trait Choice<Plain> {
    fn chosen(&self) -> Chosen<'_, Plain>;
}

impl<Plain> TakesPlain<Plain> {
    #[inline(always)]
    pub fn take(self, value: &Plain) -> Chosen<'_, Plain> {
        Chosen::Value(value)
    }
}

impl<Plain> TakesChoice<Plain> {
    #[inline(always)]
    pub fn take(self, value: &impl Choice<Plain>) -> Chosen<'_, Plain> {
        value.chosen()
    }
}

macro_rules! choices {
    ($($plain:ty),*) => {$(
        impl Choice<$plain> for $plain {
            fn chosen(&self) -> Chosen<'_, $plain> {
                Chosen::Value(self)
            }
        }

        impl<T: Choice<$plain>> Choice<$plain> for Option<T> {
            fn chosen(&self) -> Chosen<'_, $plain> {
                self.as_ref().map_or(Chosen::Nothing, T::chosen)
            }
        }

        impl<T: Choice<$plain>> Choice<$plain> for &T {
            fn chosen(&self) -> Chosen<'_, $plain> {
                T::chosen(self)
            }
        }

        impl<T: Choice<$plain>> Choice<$plain> for Arc<T> {
            fn chosen(&self) -> Chosen<'_, $plain> {
                T::chosen(self)
            }
        }
    )*};
}
choices!(Breaker, Budget, Duration, Limiter);

macro_rules! guards {
    ($($guard:ident),*) => {$(
        impl Choice<$guard> for &'static str {
            fn chosen(&self) -> Chosen<'_, $guard> {
                Chosen::Name(self)
            }
        }

        impl Chosen<'_, $guard> {
            #[inline]
            pub fn guard(self) -> Option<Cow<'static, $guard>> {
                match self {
                    Self::Nothing => None,
                    Self::Value(handle) => Some(Cow::Owned(handle.clone())),
                    Self::Name(name) => Some(Cow::Owned($guard::by_computed_name(name))),
                }
            }
        }
    )*};
}
guards!(Breaker, Budget, Limiter);

impl Chosen<'_, Duration> {
    #[inline]
    pub fn limit(self) -> Option<Duration> {
        if let Self::Value(limit) = self {
            Some(*limit)
        } else {
            None
        }
    }
}

#[inline]
pub fn with_deadline(policy: Policy, deadline: Option<Duration>) -> Policy {
    deadline.map_or(policy, |deadline| policy.deadline(deadline))
}

/// The value of `shutdown`. Its own method is found before that of [`FutureSignal`], where it
/// applies.
pub struct Shutdown<T>(pub T);

impl<F: Flag> Shutdown<F> {
    pub fn signal(self) -> WhenTrue<F> {
        WhenTrue(self.0)
    }
}

#[diagnostic::on_unimplemented(
    message = "`shutdown` takes a future or a `&AtomicBool`, not `{Self}`",
    label = "this cannot end a wait",
    note = "write `shutdown = token.cancelled()`, `shutdown = receiver.wait_for(|stop| *stop)` or \
            `shutdown = &FLAG`"
)]
pub trait Awaitable {
    type Future;

    fn start(self) -> WhenReady<Self::Future>;
}

#[diagnostic::do_not_recommend]
impl<F: IntoFuture> Awaitable for F {
    type Future = F::IntoFuture;

    fn start(self) -> WhenReady<F::IntoFuture> {
        WhenReady::new(self.into_future())
    }
}

pub trait FutureSignal<T>: Sized {
    fn signal(self) -> WhenReady<T::Future>
    where
        T: Awaitable;
}

impl<T> FutureSignal<T> for Shutdown<T> {
    fn signal(self) -> WhenReady<T::Future>
    where
        T: Awaitable,
    {
        self.0.start()
    }
}
