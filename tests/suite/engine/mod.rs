//! The core of the runtime.

mod call;
mod error;
mod events;
mod guards;
mod policy;
mod scope;
mod time;
