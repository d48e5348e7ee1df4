//! Tells by its type whether an attempt can use a value up. Nothing here runs.
//!
//! Each ladder ends in a method `unsafe_to_retry`. On the rungs for such types it is deprecated, and generated code denies
//! that lint. The rungs are distinct types, since the compiler would try every method of a shared one on every step.

use core::marker::PhantomData;
use core::ops::Deref;
#[cfg(feature = "std")]
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
#[cfg(feature = "std")]
use std::io::{Cursor, Read, Write};

/// The type of a name, without its value.
pub struct Probe<T: ?Sized>(PhantomData<fn(&T)>);

#[inline(always)]
pub fn probe<T: ?Sized>(_: &T) -> Probe<T> {
    Probe(PhantomData)
}

/// Declares each type, with `Deref` to the next.
macro_rules! steps {
    ($last:ident) => {};
    ($step:ident $next:ident $($rest:ident)*) => {
        pub struct $next<T: ?Sized>(core::marker::PhantomData<fn(&T)>);

        impl<T: ?Sized> core::ops::Deref for $step<T> {
            type Target = $next<T>;

            #[inline(always)]
            fn deref(&self) -> &$next<T> {
                &$next(core::marker::PhantomData)
            }
        }

        steps!($next $($rest)*);
    };
}
#[cfg(feature = "std")]
pub(super) use steps;

/// Gives each `$probe` a method that starts a ladder.
macro_rules! ways_in {
    ($($probe:ty: $($method:ident -> $ladder:ident),*;)*) => {$(
        impl<T: ?Sized> $probe {$(
            #[inline(always)]
            pub fn $method(&self) -> $ladder<T> {
                $ladder(PhantomData)
            }
        )*}
    )*};
}

steps!(Probe Owned);
ways_in! {
    Probe<&mut T>: shared -> Shared, passed -> Exclusive, exclusive -> Exclusive, duplicated -> Cloned;
    Probe<&T>: shared -> Shared, passed -> Shared, duplicated -> Cloned;
    Owned<T>: shared -> Shared, passed -> Shared, exclusive -> Exclusive, cloned -> Cloned, duplicated -> Cloned;
}
#[cfg(feature = "std")]
ways_in!(Probe<std::sync::Arc<T>>: duplicated -> Cloned;);

#[diagnostic::on_unimplemented(
    message = "the first attempt would consume this `{T}`, and leave none for a retry",
    label = "name this in `clone(…)` in the attribute, to give each attempt a copy",
    note = "if it cannot be cloned, pass a reference to it here; for an executor, take a `&Pool` or a `&mut Connection`"
)]
pub trait Reusable<T: ?Sized> {}

#[diagnostic::do_not_recommend]
impl<T: Copy> Reusable<T> for () {}

impl<T: ?Sized> Probe<&mut T> {
    #[inline(always)]
    pub fn for_every_attempt(&self) {}
}

impl<T: ?Sized> Owned<T> {
    #[inline(always)]
    pub fn for_every_attempt(&self)
    where
        (): Reusable<T>,
    {
    }
}

macro_rules! rungs {
    ($($(#[$lint:meta])* { $($(#[$cfg:meta])* $rung:ident where [$($bounds:tt)*];)* })*) => {$(
        rungs!(@each [$(#[$lint])*] $($(#[$cfg])* $rung [$($bounds)*])*);
    )*};
    (@each $lint:tt $($(#[$cfg:meta])* $rung:ident $bounds:tt)*) => {$(
        $(#[$cfg])*
        rungs!(@one $lint $rung $bounds);
    )*};
    (@one [$($lint:tt)*] $rung:ident [$($bounds:tt)*]) => {
        impl<T: ?Sized> $rung<T> where $($bounds)* {
            $($lint)*
            #[inline(always)]
            pub fn unsafe_to_retry(&self) {}
        }
    };
}

pub struct Exclusive<T: ?Sized>(PhantomData<fn(&T)>);
steps!(Exclusive Reader TokioReader FuturesReader Writer TokioWriter FuturesWriter TextWriter Iter Stream Channel Harmless);

pub struct Shared<T: ?Sized>(PhantomData<fn(&T)>);
steps!(Shared SharedWriter SharedChannel Pointer WriterPointer ChannelPointer Unshared);

pub struct Cloned<T: ?Sized>(PhantomData<fn(&T)>);
steps!(Cloned CopiedReader CopiedWriter CopiedTokioReader CopiedTokioWriter CopiedFuturesReader CopiedFuturesWriter);

impl<T: ?Sized> Deref for CopiedFuturesWriter<T> {
    type Target = Shared<T>;

    #[inline(always)]
    fn deref(&self) -> &Shared<T> {
        &Shared(PhantomData)
    }
}

rungs! {
    #[deprecated = "a retry would find what the failed attempt put into this collection, or took out of it; build one in \
                    the body and return it, or name this in `restore(…)` to have it put back, or in `keep(…)` if the \
                    body goes on from there"]
    {
        #[cfg(feature = "std")] Exclusive where [T: Collection];
    }

    #[deprecated = "a retry would find this reader where the failed attempt left it; name it in `restore(…)` to have it \
                    seek back, or in `keep(…)` if the body goes on from there; if the body writes to it, create it in \
                    the body"]
    {
        #[cfg(feature = "std")] Reader where [T: Read];
        #[cfg(feature = "tokio")] TokioReader where [T: tokio::io::AsyncRead];
        #[cfg(feature = "std")] FuturesReader where [T: futures_io::AsyncRead];
        #[cfg(feature = "std")] Shared where [T: Sized, for<'a> &'a T: Read];
        #[cfg(feature = "std")] Pointer where [T: Deref<Target: Sized>, for<'a> &'a T::Target: Read];
    }

    #[deprecated = "a retry would write after what the failed attempt wrote; create this writer in the body, or name it \
                    in `keep(…)` if the body resumes where it stopped"]
    {
        #[cfg(feature = "std")] Writer where [T: Write];
        #[cfg(feature = "tokio")] TokioWriter where [T: tokio::io::AsyncWrite];
        #[cfg(feature = "std")] FuturesWriter where [T: futures_io::AsyncWrite];
        TextWriter where [T: core::fmt::Write];
        #[cfg(feature = "std")] SharedWriter where [T: Sized, for<'a> &'a T: Write];
        #[cfg(feature = "std")] WriterPointer where [T: Deref<Target: Sized>, for<'a> &'a T::Target: Write];
    }

    #[deprecated = "a retry would miss the items that the failed attempt took from this, and `restore(…)` cannot put them \
                    back; collect them before the call, or name it in `keep(…)` if the body goes on from there"]
    {
        Iter where [T: Iterator];
        #[cfg(feature = "std")] Stream where [T: futures_core::Stream];
        #[cfg(feature = "std")] Channel where [T: Receiver];
        #[cfg(feature = "std")] SharedChannel where [T: SharedReceiver];
        #[cfg(feature = "std")] ChannelPointer where [T: Deref<Target: SharedReceiver>];
    }

    #[deprecated = "the clones of a reader or a writer may share one position; name a reader in `restore(…)` to have it \
                    seek back, create a writer in the body, or name it in `keep(…)` if the body goes on from there"]
    {
        #[cfg(feature = "std")] CopiedReader where [T: Read];
        #[cfg(feature = "std")] CopiedWriter where [T: Write];
        #[cfg(feature = "tokio")] CopiedTokioReader where [T: tokio::io::AsyncRead];
        #[cfg(feature = "tokio")] CopiedTokioWriter where [T: tokio::io::AsyncWrite];
        #[cfg(feature = "std")] CopiedFuturesReader where [T: futures_io::AsyncRead];
        #[cfg(feature = "std")] CopiedFuturesWriter where [T: futures_io::AsyncWrite];
    }

    {
        #[cfg(feature = "std")] Cloned where [T: OwnsItsPosition];
        Harmless where [];
        Unshared where [];
    }
}

with_std! {
    pub trait Collection {}
    impl Collection for String {}
    impl<T> Collection for Vec<T> {}
    impl<T> Collection for VecDeque<T> {}
    impl<T> Collection for LinkedList<T> {}
    impl<T> Collection for BinaryHeap<T> {}
    impl<T> Collection for BTreeSet<T> {}
    impl<T, S> Collection for HashSet<T, S> {}
    impl<K, V> Collection for BTreeMap<K, V> {}
    impl<K, V, S> Collection for HashMap<K, V, S> {}

    /// A reader or a writer whose clone moves apart from it.
    pub trait OwnsItsPosition {}
    impl<T> OwnsItsPosition for Cursor<T> {}
    impl<T> OwnsItsPosition for Vec<T> {}
    impl<T> OwnsItsPosition for VecDeque<T> {}
    impl<T> OwnsItsPosition for &[T] {}

    /// One that gives out its items through `&self`.
    pub trait SharedReceiver {}
    impl<T> SharedReceiver for std::sync::mpsc::Receiver<T> {}

    pub trait Receiver {}
    impl<T> Receiver for std::sync::mpsc::Receiver<T> {}
    #[cfg(feature = "tokio")]
    impl<T> Receiver for tokio::sync::mpsc::Receiver<T> {}
    #[cfg(feature = "tokio")]
    impl<T> Receiver for tokio::sync::mpsc::UnboundedReceiver<T> {}
    #[cfg(feature = "tokio")]
    impl<T> Receiver for tokio::sync::broadcast::Receiver<T> {}
}
