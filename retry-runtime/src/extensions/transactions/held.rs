//! Holds a body's result while its transaction is checked, without taking `Send` from the
//! function's future.
//!
//! An error that is not `Send` is returned at once. As in `conversions`, an integer literal makes
//! that choice.

use std::convert::Infallible;

pub trait MayBeHeld<Choice>: Sized {
    type Held;

    fn hold(self) -> Result<Self::Held, Self>;
    fn release(held: Self::Held) -> Self;
}

impl<E: Send> MayBeHeld<i32> for E {
    type Held = E;

    fn hold(self) -> Result<E, E> {
        Ok(self)
    }

    fn release(held: E) -> E {
        held
    }
}

impl<E> MayBeHeld<u8> for E {
    type Held = Infallible;

    fn hold(self) -> Result<Infallible, E> {
        Err(self)
    }

    fn release(held: Infallible) -> E {
        match held {}
    }
}

pub struct Held<T, H, E> {
    result: Result<T, H>,
    release: fn(H) -> E,
}

pub fn hold<T, E: MayBeHeld<Choice>, Choice>(
    result: Result<T, E>,
    _: Choice,
) -> Result<Held<T, E::Held, E>, E> {
    let result = match result {
        Ok(value) => Ok(value),
        Err(error) => Err(error.hold()?),
    };
    Ok(Held {
        result,
        release: E::release,
    })
}

impl<T, H, E> Held<T, H, E> {
    pub fn is_err(&self) -> bool {
        self.result.is_err()
    }

    pub fn release(self) -> Result<T, E> {
        self.result.map_err(self.release)
    }
}
