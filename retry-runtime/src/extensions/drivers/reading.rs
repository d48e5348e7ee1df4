//! What the drivers' readers use. It is not part of the API.

pub use super::absent;
pub use super::diesel::{NoSqlState, diesel_connection, diesel_query};
pub use super::postgres::{postgres_client, postgres_server};
pub use super::redis::{redis_client, redis_server};
pub use super::rusqlite::sqlite;
pub use super::sea_orm::sea_orm_sqlite;
pub use super::shorthand::{
    beneath, field_of, is, is_full, is_refused, owner_of, owner_of_pair, pool_timeout,
};
pub use super::sqlx::{sqlx_database, sqlx_io, sqlx_protocol};
pub use super::tonic::{grpc, grpc_code_of_own};
pub use super::ureq::{ureq_body, ureq_io, ureq_other, ureq_status};
pub use crate::engine::error::chain::{Link, downcast};
pub use crate::engine::error::clients::reqwest::reqwest;
pub use crate::engine::error::io::ended_early;
pub use crate::engine::error::{Cause, Reader, Reading};
