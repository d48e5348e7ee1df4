//! Chooses code by what a type implements, without asking the type for any bound.
//!
//! A ladder is a value wrapped in rungs, each with a method of the same name. Method lookup steps
//! down through `Deref` and takes the first rung whose bounds hold. Lookup ignores lifetimes, so a
//! `'static` bound on a rung does not skip it for a type that borrows: it fails the build. The
//! macro says when it has seen a lifetime.

use core::ops::Deref;

pub struct Rung<const N: u8, Below>(pub(crate) Below);

impl<const N: u8, Below> Deref for Rung<N, Below> {
    type Target = Below;

    #[inline(always)]
    fn deref(&self) -> &Below {
        &self.0
    }
}

// `RungN` stands N steps above the ground, and is tried before those below it.
pub(crate) type Rung1<Ground> = Rung<1, Ground>;
pub(crate) type Rung2<Ground> = Rung<2, Rung1<Ground>>;
pub(crate) type Rung3<Ground> = Rung<3, Rung2<Ground>>;
pub(crate) type Rung4<Ground> = Rung<4, Rung3<Ground>>;
pub(crate) type Rung5<Ground> = Rung<5, Rung4<Ground>>;
pub(crate) type Rung6<Ground> = Rung<6, Rung5<Ground>>;
pub(crate) type Rung7<Ground> = Rung<7, Rung6<Ground>>;
pub(crate) type Rung8<Ground> = Rung<8, Rung7<Ground>>;
