//! What generated code uses. It is not part of the API, and changes in step with the macro.

#![allow(missing_docs, missing_debug_implementations)]

mod filter;
mod hooks;
mod ladder;
mod matching;
mod outcome;
mod report;
#[cfg(feature = "chaos")]
mod strike;
mod values;

pub use std::option::Option::{None, Some};
pub use std::result::Result::{Err, Ok};
pub use std::sync::OnceLock;
pub use std::time::Duration;
pub use std::{concat, future::Future, module_path};

pub use filter::*;
pub use hooks::*;
pub use matching::*;
pub use outcome::*;
pub use report::*;
#[cfg(feature = "chaos")]
pub use strike::*;
pub use values::*;

pub use crate::call::nesting::Nested;
pub use crate::call::{Call, Setup, Shortcut, Site, call_blocking};
pub use crate::{Attempt, Backoff, InjectedFault, Jitter, Policy};
