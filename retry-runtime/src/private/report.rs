//! Gets the text and the source chain of any error, as far as its type allows.

use std::any::type_name;
use std::error::Error;
use std::fmt::{self, Debug, Display};
use std::ops::Deref;

use super::ladder::{Rung, Rung1, Rung2, Rung3, Rung4, Rung5, Rung6};
use crate::chain::Link;

/// An error with its type erased.
pub struct Report<'a> {
    pub(crate) chain: Option<Link<'a>>,
    text: Text<'a>,
    pub(crate) type_name: &'static str,
}

enum Text<'a> {
    Display(&'a dyn Display),
    Debug(&'a dyn Debug),
    TypeName,
}

impl<'a> Report<'a> {
    fn of<E>(chain: Option<Link<'a>>, text: Text<'a>) -> Self {
        let full_name = type_name::<E>();
        let type_name = if full_name == type_name::<super::NoValue>() { "None" } else { full_name };
        Self { chain, text, type_name }
    }
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.text {
            Text::Display(error) => Display::fmt(error, f),
            Text::Debug(error) => Debug::fmt(error, f),
            Text::TypeName => f.write_str(self.type_name),
        }
    }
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
        || Report::of::<E>(None, Text::TypeName)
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

impl<'a, E: Head + Display> Rung6<Seen<'a, E>> {
    #[inline(always)]
    pub fn report(&self) -> impl FnOnce() -> Report<'a> + use<'a, E> {
        let error = self.error;
        move || Report::of::<E>(Some(error.head()), Text::Display(error))
    }
}

impl<'a, E: Deref<Target: Head> + Display> Rung5<Seen<'a, E>> {
    #[inline(always)]
    pub fn report(&self) -> impl FnOnce() -> Report<'a> + use<'a, E> {
        let error = self.error;
        move || Report::of::<E>(Some((**error).head()), Text::Display(error))
    }
}

impl<'a, E: Error> Rung4<Seen<'a, E>> {
    #[inline(always)]
    pub fn report(&self) -> impl FnOnce() -> Report<'a> + use<'a, E> {
        let error = self.error;
        move || Report::of::<E>(error.source(), Text::Display(error))
    }
}

impl<'a, E: Deref<Target: Error> + Display> Rung3<Seen<'a, E>> {
    #[inline(always)]
    pub fn report(&self) -> impl FnOnce() -> Report<'a> + use<'a, E> {
        let error = self.error;
        move || Report::of::<E>((**error).source(), Text::Display(error))
    }
}

impl<'a, E: Display> Rung2<Seen<'a, E>> {
    #[inline(always)]
    pub fn report(&self) -> impl FnOnce() -> Report<'a> + use<'a, E> {
        let error = self.error;
        move || Report::of::<E>(None, Text::Display(error))
    }
}

impl<'a, E: Debug> Rung1<Seen<'a, E>> {
    #[inline(always)]
    pub fn report(&self) -> impl FnOnce() -> Report<'a> + use<'a, E> {
        let error = self.error;
        move || Report::of::<E>(None, Text::Debug(error))
    }
}
