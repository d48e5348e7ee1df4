//! Real databases and sockets, a file for each.

mod grpc;
mod grpc_transport;
mod http;
mod mysql;
mod orders;
mod postgres;
mod rusqlite;
mod sqlite;
mod tls;
