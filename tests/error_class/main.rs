//! `error_class!` with real drivers. `../older_drivers` runs the same files.

mod clients;
mod failover;
#[cfg(feature = "chaos")]
mod faults;
mod faulty_server;
mod judge;
mod network;
mod recipes;
mod servers;
mod signals;
mod stored;
mod transactions;
mod with_diesel;
mod with_pools;
mod with_postgres;
mod with_redis;
mod with_rusqlite;
mod with_sea_orm;
mod with_sqlx;
mod with_tower;
