//! Gets the text and the source chain of any error, as far as its type allows.

use core::any::type_name;
use core::error::Error;
use core::fmt::{Debug, Display};
use core::marker::PhantomData;
use core::ops::Deref;

use super::chain_ladder::{Head, Way, head};
use super::ladder::{Rung, Rung1, Rung2, Rung3, Rung4, Rung5, Rung6, Rung7};
use crate::engine::call::Judgement;
use crate::engine::call::outcome::NoValue;
use crate::engine::error::chain::Link;
use crate::engine::error::report::{Report, Text};

fn report<'a, E, Hidden: Way<E>>(
    error: &'a E,
    (shown, is_itself): (Option<Link<'a>>, bool),
    text: Text<'a>,
) -> Report<'a> {
    let type_name = if type_name::<E>() == type_name::<NoValue>() {
        "None"
    } else {
        type_name::<E>()
    };
    let chain = head::<E, Hidden>(error, shown);
    let is_head_of_chain = is_itself
        && chain
            .zip(shown)
            .is_some_and(|(head, shown)| core::ptr::addr_eq(head, shown));
    Report {
        chain,
        is_head_of_chain,
        text,
        type_name,
    }
}

pub struct Seen<E>(PhantomData<E>);

impl<E> Seen<E> {
    #[inline(always)]
    pub fn report<Hidden: Way<E>>(&self, _: Hidden) -> Judgement<E> {
        Judgement::failed(Some(|error| {
            report::<E, Hidden>(error, (None, false), Text::TypeName)
        }))
    }
}

/// For an error that the signature declares to be `'static`.
#[inline(always)]
pub fn see_static<E>(error: &E) -> Rung7<Seen<E>> {
    Rung(see(error))
}

#[inline(always)]
pub fn see<E>(error: &E) -> Rung6<Seen<E>> {
    Rung(Rung(see_borrowing(error)))
}

/// Starts below the rungs that need `'static`.
#[inline(always)]
pub fn see_borrowing<E>(_: &E) -> Rung4<Seen<E>> {
    Rung(Rung(Rung(Rung(Seen(PhantomData)))))
}

macro_rules! rungs {
    (|$error:ident| $($rung:ident where [$($bounds:tt)*] => $chain:expr, $text:ident;)*) => {$(
        impl<E: $($bounds)*> $rung<Seen<E>> {
            #[inline(always)]
            pub fn report<Hidden: Way<E>>(&self, _: Hidden) -> Judgement<E> {
                Judgement::failed(Some(|$error| report::<E, Hidden>($error, $chain, Text::$text($error))))
            }
        }
    )*};
}
rungs! { |error|
    Rung7 where [Error + 'static] => (Some(error), true), Display;
    Rung6 where [Head + Display] => (Some(error.head()), true), Display;
    Rung5 where [Deref<Target: Head> + Display] => (Some((**error).head()), true), Display;
    Rung4 where [Error] => (error.source(), false), Display;
    Rung3 where [Deref<Target: Error> + Display] => ((**error).source(), false), Display;
    Rung2 where [Display] => (None, false), Display;
    Rung1 where [Debug] => (None, false), Debug;
}
