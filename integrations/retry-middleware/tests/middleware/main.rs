//! The layer and the middleware, through their public API.

#[path = "../../examples/support/chain.rs"]
mod chain;
mod checked;
mod clients;
mod daily_use;
mod downloads;
mod grpc;
mod inbound;
mod outside_a_sandbox;
mod raw_server;
mod redirects;
mod repeated_writes;
mod server;
mod services;
mod sockets;
mod tower_services;
mod write_once;
