//! What the drivers' readers use. It is not part of the API.

use std::error::Error;

pub use super::absent;
pub use super::diesel::{NoSqlState, diesel_connection, diesel_query};
pub use super::postgres::{postgres_client, postgres_server};
pub use super::redis::{redis_client, redis_server};
pub use super::reqwest::reqwest;
pub use super::rusqlite::sqlite;
pub use super::sea_orm::sea_orm_sqlite;
pub use super::sqlx::{sqlx_database, sqlx_io, sqlx_protocol};
pub use super::tonic::{grpc, grpc_code_of_own};
pub use super::ureq::{ureq_body, ureq_io, ureq_other, ureq_status};
use crate::error::chain::links;
pub use crate::error::chain::{Link, downcast};
pub use crate::error::io::ended_early;
pub use crate::error::{Cause, Failure, Reader};

pub type Reading = Option<Failure>;

pub fn is(cause: Cause) -> Reading {
    Some(cause.into())
}

pub fn is_refused(cause: Cause) -> Reading {
    Some(Failure::from(cause).refused_if(true))
}

/// No connection was handed out, so nothing was sent.
pub fn pool_timeout() -> Reading {
    is_refused(Cause::Timeout)
}

/// The service is full.
pub fn is_full() -> Reading {
    Some(Failure::strained_if(Cause::Transient, true, crate::error::Strain::Full))
}

/// Reads an error that its wrapper keeps out of the chain.
pub fn beneath(hidden: Link<'_>, read: Reader) -> Reading {
    links(Some(hidden)).find_map(|link| read(link).or_else(|| Failure::of_link(link)))
}

/// Downcasts to the type that a variant holds, without naming it.
pub fn field_of<Field: Error + 'static, Enum>(_: fn(Field) -> Enum, link: Link<'_>) -> Option<&Field> {
    link.downcast_ref()
}

/// Downcasts to the type that a variant belongs to, without naming it.
pub fn owner_of<Field, Enum: Error + 'static>(_: fn(Field) -> Enum, link: Link<'_>) -> Option<&Enum> {
    downcast(link)
}

/// The same, for a variant with two fields.
pub fn owner_of_pair<A, B, Enum: Error + 'static>(_: fn(A, B) -> Enum, link: Link<'_>) -> Option<&Enum> {
    downcast(link)
}
