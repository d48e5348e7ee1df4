//! The layer and the middleware, through their public API.

mod checked;
mod clients;
mod outside_a_sandbox;
mod repeated_writes;
mod server;
mod sockets;
mod tower_services;
