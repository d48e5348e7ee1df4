//! What generated code uses. It is not part of the API, and changes in step with the macro.

#![allow(missing_docs, missing_debug_implementations)]

mod blocking;
mod choices;
mod class;
mod closure;
mod entry;
mod hooks;
#[cfg(feature = "chaos")]
mod injection;
mod ladder;
mod matching;
mod outcome;
mod reach;
mod report;
mod values;

pub use std::option::Option::{None, Some};
pub use std::result::Result::{Err, Ok};
pub use std::time::Duration;
pub use std::{any::type_name_of_val, concat, future::Future, module_path, pin::pin};

pub use blocking::*;
pub use choices::*;
pub use class::*;
pub use closure::*;
pub use entry::*;
pub use hooks::*;
#[cfg(feature = "chaos")]
pub use injection::*;
pub use matching::*;
pub use outcome::*;
pub use reach::*;
pub use report::*;
pub use retry_macros::error_class;
pub use values::*;

pub use crate::call::{
    Admission, Attempt, AttemptNotes, Call, Demand, FirstNamed, HedgeAfter, Hedger, Judged, NamedGuard, Nested,
    Options, Race, Refusal, RunningAttempt, Settled, Site,
};
pub use crate::classify::filter::{Answer, UNFILTERED};
pub use crate::engine::{Backoff, Jitter, Policy};
pub use crate::errors::InjectedFault;
pub use crate::guards::breaker::Breaker;
pub use crate::guards::budget::Budget;
pub use crate::guards::limiter::Limiter;
pub use crate::platform::signal::{NoSignal, is_set_now};
