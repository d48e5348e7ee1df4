//! Real databases and sockets, a file for each.

/// A module with the items of the manual's snippet that has this `page-function`, and with tests of
/// them.
macro_rules! recipe {
    ($module:ident = $name:literal; $($test:item)*) => {
        mod $module {
            use super::*;
            include!(concat!(env!("OUT_DIR"), "/", $name, ".rs"));
            $($test)*
        }
    };
}

mod checked_recipes;
mod commits;
mod grpc;
mod grpc_transport;
mod http;
mod mysql;
mod orders;
mod postgres;
mod progress;
mod recipes;
mod rusqlite;
mod sqlite;
mod tls;
mod tutorial;
