//! Tells by its type whether an attempt can use a value up. Nothing here runs.
//!
//! A ladder gives the value's kind, and each kind has a method `safe_to_retry`. For those that must
//! be declared, it has a bound that nothing meets, whose trait holds the error's text. The rungs
//! are distinct types, since the compiler would try every method of a shared one on every step.

#![cfg_attr(
    not(feature = "std"),
    allow(dead_code, unreachable_pub, reason = "only `std` has readers")
)]

use core::marker::PhantomData;
use core::ops::Deref;
#[cfg(feature = "std")]
use std::io::{Read, Write};

#[cfg(feature = "std")]
pub(crate) use known_types::{OwnsItsPosition, Receiver, Sequence, SharedReceiver};

/// The type of a name, without its value.
pub struct Probe<T: ?Sized>(PhantomData<fn(&T)>);

#[inline(always)]
pub fn probe<T: ?Sized>(_: &T) -> Probe<T> {
    Probe(PhantomData)
}

/// The closure is never called. It gives a pointer, since a field of a packed struct has no
/// reference.
#[inline(always)]
pub fn probe_field<T: ?Sized>(_: impl FnOnce() -> *const T) -> Probe<T> {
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
pub(crate) use steps;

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
    Probe<&mut T>: shared -> Shared, passed -> Exclusive, duplicated -> Cloned;
    Probe<&mut T>: iterated -> Iter, exclusive -> Exclusive, resized -> Resized;
    Probe<&T>: shared -> Shared, passed -> Shared, duplicated -> Cloned;
    Owned<T>: shared -> Shared, passed -> Shared, duplicated -> Cloned, cloned -> Cloned;
    Owned<T>: iterated -> Iter, exclusive -> Exclusive, resized -> Resized;
}
#[cfg(feature = "std")]
ways_in!(Probe<std::sync::Arc<T>>: duplicated -> Cloned;);

#[diagnostic::on_unimplemented(
    message = "the first attempt would consume this `{T}`, and leave none for a retry",
    label = "name this in `clone(…)` in the attribute, to give each attempt a copy",
    note = "if it cannot be cloned, pass a reference to it here; for an executor, take a `&Pool` \
            or a `&mut Connection`"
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

/// Gives each rung a method that gives the kind of its group.
macro_rules! rungs {
    ($($kind:ident { $($(#[$cfg:meta])* $rung:ident where [$($bounds:tt)*];)* })*) => {$(
        pub struct $kind<T: ?Sized>(PhantomData<fn(&T)>);
        $(
            $(#[$cfg])*
            impl<T: ?Sized> $rung<T> where $($bounds)* {
                #[inline(always)]
                pub fn kind(&self) -> $kind<T> {
                    $kind(PhantomData)
                }
            }
        )*
    )*};
}

pub struct Resized<T: ?Sized>(PhantomData<fn(&T)>);
steps!(Resized Exclusive Reader TokioReader FuturesReader Writer TokioWriter FuturesWriter TextWriter Iter Stream Channel Harmless);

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

#[diagnostic::on_unimplemented(
    message = "a retry would find what the failed attempt put into this `{T}`, or took out of it",
    label = "name it in `restore(…)` to have it put back, or in `keep(…)` if the body goes on \
             from there",
    note = "it needs no declaration if the body clears it first, or changes it after the last \
            step that can fail"
)]
pub trait DeclaredCollection<T: ?Sized> {}

impl<T: ?Sized> IsCollection<T> {
    pub fn safe_to_retry(self)
    where
        (): DeclaredCollection<T>,
    {
    }
}

#[diagnostic::on_unimplemented(
    message = "a retry would find this `{T}` where the failed attempt left it, and so miss a part \
               or send it twice",
    label = "open it in the body; or name it in `keep(…)` if the body goes on from there",
    note = "if it is only read, and can seek, name it in `restore(…)` to have it seek back"
)]
pub trait DeclaredReader<T: ?Sized> {}

impl<T: ?Sized> IsReader<T> {
    pub fn safe_to_retry(self)
    where
        (): DeclaredReader<T>,
    {
    }
}

#[diagnostic::on_unimplemented(
    message = "a retry would write to this `{T}` after what the failed attempt wrote",
    label = "create this writer in the body, or name it in `keep(…)` if the body resumes where it \
             stopped"
)]
pub trait DeclaredWriter<T: ?Sized> {}

impl<T: ?Sized> IsWriter<T> {
    pub fn safe_to_retry(self)
    where
        (): DeclaredWriter<T>,
    {
    }
}

#[diagnostic::on_unimplemented(
    message = "a retry would miss the items that the failed attempt took from this `{T}`",
    label = "collect them before the call, or name it in `keep(…)` if the body goes on from there"
)]
pub trait DeclaredItems<T: ?Sized> {}

impl<T: ?Sized> IsItems<T> {
    pub fn safe_to_retry(self)
    where
        (): DeclaredItems<T>,
    {
    }
}

#[diagnostic::on_unimplemented(
    message = "the clones of this `{T}` may share one position",
    label = "name a reader in `restore(…)` to have it seek back, or in `keep(…)` if the body goes \
             on from there",
    note = "create a writer in the body"
)]
pub trait DeclaredClone<T: ?Sized> {}

impl<T: ?Sized> IsClone<T> {
    pub fn safe_to_retry(self)
    where
        (): DeclaredClone<T>,
    {
    }
}

impl<T: ?Sized> IsHarmless<T> {
    #[inline(always)]
    pub fn safe_to_retry(self) {}
}

rungs! {
    IsCollection {
        Resized where [T: IntoIterator];
        #[cfg(feature = "std")] Exclusive where [T: Sequence];
    }

    IsReader {
        #[cfg(feature = "std")] Reader where [T: Read];
        #[cfg(feature = "tokio")] TokioReader where [T: tokio::io::AsyncRead];
        #[cfg(feature = "std")] FuturesReader where [T: futures_io::AsyncRead];
        #[cfg(feature = "std")] Shared where [T: Sized, for<'a> &'a T: Read];
        #[cfg(feature = "std")] Pointer where [T: Deref<Target: Sized>, for<'a> &'a T::Target: Read];
    }

    IsWriter {
        #[cfg(feature = "std")] Writer where [T: Write];
        #[cfg(feature = "tokio")] TokioWriter where [T: tokio::io::AsyncWrite];
        #[cfg(feature = "std")] FuturesWriter where [T: futures_io::AsyncWrite];
        TextWriter where [T: core::fmt::Write];
        #[cfg(feature = "std")] SharedWriter where [T: Sized, for<'a> &'a T: Write];
        #[cfg(feature = "std")] WriterPointer where [T: Deref<Target: Sized>, for<'a> &'a T::Target: Write];
    }

    IsItems {
        Iter where [T: Iterator];
        #[cfg(feature = "std")] Stream where [T: futures_core::Stream];
        #[cfg(feature = "std")] Channel where [T: Receiver];
        #[cfg(feature = "std")] SharedChannel where [T: SharedReceiver];
        #[cfg(feature = "std")] ChannelPointer where [T: Deref<Target: SharedReceiver>];
    }

    IsClone {
        #[cfg(feature = "std")] CopiedReader where [T: Read];
        #[cfg(feature = "std")] CopiedWriter where [T: Write];
        #[cfg(feature = "tokio")] CopiedTokioReader where [T: tokio::io::AsyncRead];
        #[cfg(feature = "tokio")] CopiedTokioWriter where [T: tokio::io::AsyncWrite];
        #[cfg(feature = "std")] CopiedFuturesReader where [T: futures_io::AsyncRead];
        #[cfg(feature = "std")] CopiedFuturesWriter where [T: futures_io::AsyncWrite];
    }

    IsHarmless {
        #[cfg(feature = "std")] Cloned where [T: OwnsItsPosition];
        Harmless where [];
        Unshared where [];
    }
}

#[cfg(feature = "std")]
mod known_types {
    use std::collections::{BinaryHeap, LinkedList, VecDeque};
    use std::io::Cursor;

    /// A collection that holds an item twice if it is added twice, as no map or set does.
    pub trait Sequence {}
    impl Sequence for String {}
    impl<T> Sequence for Vec<T> {}
    impl<T> Sequence for VecDeque<T> {}
    impl<T> Sequence for LinkedList<T> {}
    impl<T> Sequence for BinaryHeap<T> {}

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
