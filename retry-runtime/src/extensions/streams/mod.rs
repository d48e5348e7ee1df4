//! What `resuming!` adds to a call.

mod consumer;
mod source;

pub use source::Outlet;
