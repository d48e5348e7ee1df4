//! Takes the values of options and arguments.

use crate::engine::policy::Policy;

#[diagnostic::on_unimplemented(
    message = "a count must be an integer, not `{Self}`",
    label = "expected an integer"
)]
pub trait Count {
    fn saturate(self) -> u64;
}

macro_rules! counts {
    ($($integer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Count for $integer {
            #[inline]
            fn saturate(self) -> u64 {
                u64::try_from(self).unwrap_or(if self > 0 { u64::MAX } else { 0 })
            }
        }
    )*};
}
counts!(
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize
);

#[inline]
pub fn count(count: impl Count) -> u32 {
    u32::try_from(count.saturate()).unwrap_or(u32::MAX)
}

#[inline]
pub fn cost(cost: impl Count) -> u64 {
    cost.saturate()
}

#[inline]
pub fn factor(factor: impl Into<f64>) -> f64 {
    factor.into()
}

/// Not `Copy`, so that an async block takes it along.
pub struct Moved<T>(pub T);

/// By reference, so that any pointer to a policy coerces.
#[inline]
pub fn policy(policy: &Policy) -> Policy {
    *policy
}

#[inline]
pub fn copy<T: Clone>(argument: &T) -> T {
    argument.clone()
}

/// Borrows mutably so that the argument's `mut`, which now serves the copy, does not look unused.
#[inline]
pub fn copy_mut<T: Clone>(argument: &mut T) -> T {
    argument.clone()
}
