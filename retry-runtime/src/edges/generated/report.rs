//! Gets the text and the source chain of any error, as far as its type allows.

use std::any::type_name;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::ops::Deref;

use super::ladder::{Rung, Rung1, Rung2, Rung3, Rung4, Rung5, Rung6};
use crate::classify::chain::Link;
use crate::classify::report::{Report, Text};

fn report<'a, E>(chain: Option<Link<'a>>, text: Text<'a>) -> Report<'a> {
    let type_name = if type_name::<E>() == type_name::<super::NoValue>() { "None" } else { type_name::<E>() };
    Report { chain, text, type_name }
}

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
    std::io::Error,
    crate::errors::CircuitOpen,
    crate::http::HttpError,
    #[cfg(feature = "reqwest")] reqwest::Error,
    #[cfg(feature = "tonic")] tonic::Status,
}

/// Each rung's `report` gives a closure, so that the report is built inside the cold call that takes it.
pub struct Seen<'a, E> {
    error: &'a E,
}

impl<'a, E> Seen<'a, E> {
    #[inline(always)]
    pub fn report(&self) -> impl FnOnce() -> Report<'a> + use<'a, E> {
        || report::<E>(None, Text::TypeName)
    }
}

#[inline(always)]
pub fn see<E>(error: &E) -> Rung6<Seen<'_, E>> {
    Rung(Rung(see_borrowing(error)))
}

/// Starts below the rungs that need `'static`.
#[inline(always)]
pub fn see_borrowing<E>(error: &E) -> Rung4<Seen<'_, E>> {
    Rung(Rung(Rung(Rung(Seen { error }))))
}

macro_rules! rungs {
    (|$error:ident| $($rung:ident where [$($bounds:tt)*] => $chain:expr, $text:ident;)*) => {$(
        impl<'a, E: $($bounds)*> $rung<Seen<'a, E>> {
            #[inline(always)]
            pub fn report(&self) -> impl FnOnce() -> Report<'a> + use<'a, E> {
                let $error = self.error;
                move || report::<E>($chain, Text::$text($error))
            }
        }
    )*};
}
rungs! { |error|
    Rung6 where [Head + Display] => Some(error.head()), Display;
    Rung5 where [Deref<Target: Head> + Display] => Some((**error).head()), Display;
    Rung4 where [Error] => error.source(), Display;
    Rung3 where [Deref<Target: Error> + Display] => (**error).source(), Display;
    Rung2 where [Display] => None, Display;
    Rung1 where [Debug] => None, Debug;
}
