//! What generated code uses. It is not part of the API, and changes in step with the macro.
//!
//! The ladders are the same with and without `std`, which only adds rungs, so switching it on breaks no build.

#![allow(missing_docs, missing_debug_implementations)]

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
mod used_up;
mod values;

pub use core::option::Option::{None, Some};
pub use core::result::Result::{Err, Ok};
pub use core::time::Duration;
pub use core::{any::type_name_of_val, concat, future::Future, module_path, pin::pin};

pub use closure::*;
pub use entry::*;
pub use hooks::*;
#[cfg(feature = "chaos")]
pub use injection::*;
pub use matching::*;
pub use outcome::*;
pub use reach::*;
pub use report::*;
pub use used_up::probe;
pub use values::*;

pub use crate::call::{Call, Options, RunningAttempt, Site, seeded};
pub use crate::classify::filter::{Answer, UNFILTERED};
pub use crate::engine::{Backoff, Jitter, Policy};

with_std! {
    mod blocking;
    mod choices;
    mod class;
    mod conversions;
    mod matching_classes;
    mod restore;

    pub use blocking::*;
    pub use choices::*;
    pub use class::*;
    pub use conversions::*;
    pub use matching_classes::*;
    pub use restore::{Loan, at_once, handles};
    pub use retry_macros::error_class;

    pub use crate::call::{
        Admission, Attempt, AttemptNotes, Demand, FirstNamed, HedgeAfter, Hedger, Judged, NamedGuard, NamedGuards, Nested,
        Pass, Race, Refusal, Settled,
    };
    pub use crate::errors::InjectedFault;
    pub use crate::guards::{breaker::Breaker, budget::Budget, limiter::Limiter};
    pub use crate::platform::signal::{NoSignal, is_set_now};
}
