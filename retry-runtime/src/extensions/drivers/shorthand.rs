//! Short ways for a driver's reader to find an error, and to say what it means.

use std::error::Error;

use crate::engine::error::chain::{Link, downcast, links};
use crate::engine::reading::{Cause, Reader, Reading};

pub fn is(cause: Cause) -> Option<Reading> {
    Some(cause.into())
}

pub fn is_refused(cause: Cause) -> Option<Reading> {
    Some(Reading::from(cause).refused_if(true))
}

/// No connection was handed out, so nothing was sent.
pub fn pool_timeout() -> Option<Reading> {
    is_refused(Cause::Timeout)
}

/// The service is full.
pub fn is_full() -> Option<Reading> {
    Some(Reading::overloaded())
}

/// Reads an error that its wrapper keeps out of the chain.
pub fn beneath(hidden: Link<'_>, read: Reader) -> Option<Reading> {
    links(Some(hidden)).find_map(|link| read(link).or_else(|| Reading::of_link(link)))
}

/// Downcasts to the type that a variant holds, without naming it.
pub fn field_of<Field: Error + 'static, Enum>(
    _: fn(Field) -> Enum,
    link: Link<'_>,
) -> Option<&Field> {
    link.downcast_ref()
}

/// Downcasts to the type that a variant belongs to, without naming it.
pub fn owner_of<Field, Enum: Error + 'static>(
    _: fn(Field) -> Enum,
    link: Link<'_>,
) -> Option<&Enum> {
    downcast(link)
}

/// The same, for a variant with two fields.
pub fn owner_of_pair<A, B, Enum: Error + 'static>(
    _: fn(A, B) -> Enum,
    link: Link<'_>,
) -> Option<&Enum> {
    downcast(link)
}
