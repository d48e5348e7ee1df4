//! Finds out how an error's chain is reached: by what its type shows, and by what it says that it
//! hides.

use core::error::Error;
use core::marker::PhantomData;
use core::ops::Deref;

use super::ladder::{Rung, Rung1, Rung2, Rung3, Rung4};
use crate::engine::error::ErrorSource;
use crate::engine::error::chain::{Link, MOST_LINKS, links};

/// Error types that are known to be `'static`, and so can head a chain themselves.
pub trait Head {
    fn head(&self) -> Link<'_>;
}

macro_rules! heads {
    ($($(#[$cfg:meta])* $error:ty),* $(,)?) => {$(
        $(#[$cfg])*
        impl Head for $error {
            fn head(&self) -> Link<'_> {
                self
            }
        }
    )*};
}
heads! {
    dyn Error,
    dyn Error + Send,
    dyn Error + Send + Sync,
    #[cfg(feature = "std")] std::io::Error,
    #[cfg(feature = "std")] crate::engine::error::CircuitOpen,
    #[cfg(feature = "std")] crate::engine::error::http::HttpError,
    #[cfg(feature = "reqwest")] reqwest::Error,
}

/// One way to a chain. A `'static` bound is on the impl, so that only the tests that walk the chain
/// ask for it.
pub trait Way<E>: Copy {
    /// Whether what it finds takes the place of the error's own chain.
    const REPLACES: bool = false;

    fn find(error: &E) -> Option<Link<'_>>;

    /// Those on the way to what it finds, and then that.
    fn at_depth(_: &E, _depth: usize) -> Option<Link<'_>> {
        None
    }
}

/// Any way but [`Opaque`].
pub trait Leads {}

macro_rules! ways {
    (|$error:ident| $($way:ident where [$($bounds:tt)*] => $link:expr;)*) => {$(
        #[derive(Clone, Copy)]
        pub struct $way;

        impl Leads for $way {}

        impl<E: $($bounds)*> Way<E> for $way {
            fn find($error: &E) -> Option<Link<'_>> {
                $link
            }
        }
    )*};
}
ways! { |error|
    IsError where [Error + 'static] => Some(error);
    HasSources where [Error] => error.source();
    PointsToError where [Deref<Target: Head>] => Some((**error).head());
    LendsError where [AsRef<dyn Error>] => Some(error.as_ref());
    LendsSharedError where [AsRef<dyn Error + Send + Sync>] => Some(error.as_ref());
}

#[derive(Clone, Copy)]
pub struct NamesSource;

impl Leads for NamesSource {}

impl<E: ErrorSource> Way<E> for NamesSource {
    const REPLACES: bool = true;

    fn find(error: &E) -> Option<Link<'_>> {
        error.error_source()
    }

    fn at_depth(error: &E, depth: usize) -> Option<Link<'_>> {
        error.__exposed(depth)
    }
}

/// For `#[derive(ErrorSource)]`: the field, if it is an error, and then what it exposes itself.
pub fn exposed<E, Shown: Way<E>, Hidden: Way<E>>(
    field: &E,
    _: (Shown, Hidden),
    depth: usize,
) -> Option<Link<'_>> {
    match Shown::find(field).or_else(|| Hidden::find(field).filter(|_| !Hidden::REPLACES)) {
        Some(itself) if depth == 0 => Some(itself),
        Some(_) => Hidden::at_depth(field, depth - 1),
        None => Hidden::at_depth(field, depth),
    }
}

#[derive(Clone, Copy)]
pub struct Opaque;

impl<E> Way<E> for Opaque {
    fn find(_: &E) -> Option<Link<'_>> {
        None
    }
}

/// The head of the chain to read.
pub(super) fn head<'a, E, Hidden: Way<E>>(
    error: &'a E,
    shown: Option<Link<'a>>,
) -> Option<Link<'a>> {
    if Hidden::REPLACES {
        Hidden::find(error).or(shown)
    } else {
        shown.or_else(|| Hidden::find(error))
    }
}

/// The way to what an error shows and the way to what it hides, if either leads anywhere.
pub trait Reaches<E> {
    fn links(error: &E) -> impl Iterator<Item = Link<'_>>;
}

impl<E, Shown: Way<E> + Leads, Hidden: Way<E>> Reaches<E> for (Shown, Hidden) {
    fn links(error: &E) -> impl Iterator<Item = Link<'_>> {
        links_of::<E, Shown, Hidden>(error)
    }
}

impl<E, Hidden: Way<E> + Leads> Reaches<E> for (Opaque, Hidden) {
    fn links(error: &E) -> impl Iterator<Item = Link<'_>> {
        links_of::<E, Opaque, Hidden>(error)
    }
}

pub(super) fn links_of<E, Shown: Way<E>, Hidden: Way<E>>(
    error: &E,
) -> impl Iterator<Item = Link<'_>> {
    // The error itself stays, for its own variants.
    let shown = Shown::find(error);
    let mut wrappers = shown.into_iter().chain(wrappers::<E, Hidden>(error)).fuse();
    let mut chain = links(head::<E, Hidden>(error, shown));
    // Unlike `Iterator::chain`, this costs nothing for an error that has no wrappers.
    core::iter::from_fn(move || {
        let wrapper = Hidden::REPLACES.then(|| wrappers.next()).flatten();
        wrapper.or_else(|| chain.next())
    })
}

fn wrappers<E, Hidden: Way<E>>(error: &E) -> impl Iterator<Item = Link<'_>> {
    (0..MOST_LINKS)
        .map_while(|depth| Hidden::at_depth(error, depth + 1).and(Hidden::at_depth(error, depth)))
}

/// Each ladder has its own kind of ground, so that their rungs do not clash.
pub struct Ground<const LADDER: char, E>(PhantomData<E>);

/// Its method has the ladder's own name, since the compiler tries every method of a name on every
/// rung.
macro_rules! ladder {
    ($start:ident -> $top:ident = $build:expr, $ladder:literal { $($rung:ident where [$($bounds:tt)*] => $way:ident;)* }) => {
        #[inline(always)]
        pub fn $start<E>(_: &E) -> $top<Ground<$ladder, E>> {
            $build
        }

        $(impl<E: $($bounds)*> $rung<Ground<$ladder, E>> {
            #[inline(always)]
            pub fn $start(&self) -> $way {
                $way
            }
        })*

        impl<E> Ground<$ladder, E> {
            #[inline(always)]
            pub fn $start(&self) -> Opaque {
                Opaque
            }
        }
    };
}

ladder!(shown -> Rung2 = Rung(Rung(Ground(PhantomData))), 's' {
    Rung2 where [Error] => IsError;
    Rung1 where [Deref<Target: Head>] => PointsToError;
});

// The errors that we know hide nothing, and are the commonest, so they are spared the other rungs.
ladder!(hidden -> Rung4 = Rung(Rung(Rung(Rung(Ground(PhantomData))))), 'h' {
    Rung4 where [Head] => Opaque;
    Rung3 where [ErrorSource] => NamesSource;
    Rung2 where [AsRef<dyn Error>] => LendsError;
    Rung1 where [AsRef<dyn Error + Send + Sync>] => LendsSharedError;
});

// A type that borrows cannot head a chain, and need not if it names its source.
ladder!(shown_borrowing -> Rung3 = Rung(Rung(Rung(Ground(PhantomData)))), 'a' {
    Rung3 where [Error + ErrorSource] => HasSources;
    Rung2 where [Error] => IsError;
    Rung1 where [Deref<Target: Head>] => PointsToError;
});

// What a type that borrows lends is not `'static`.
ladder!(hidden_borrowing -> Rung1 = Rung(Ground(PhantomData)), 'b' {
    Rung1 where [ErrorSource] => NamesSource;
});
