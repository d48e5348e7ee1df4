//! What generated code uses, and only that can: most of it needs the user's types. It is not part of the API.
//!
//! The ladders are the same with and without `std`, which only adds rungs, so switching it on breaks no build.

#![allow(missing_docs, missing_debug_implementations)]

mod chain_ladder;
mod closure;
mod conversions;
mod hooks;
mod ladder;
mod matching;
mod report_ladder;
mod results;
mod used_up;
mod values;

pub use core::option::Option::{None, Some};
pub use core::result::Result::{Err, Ok};

pub use chain_ladder::{exposed, hidden, hidden_borrowing, shown, shown_borrowing};
pub use closure::{error_of_closure, known, result_of_closure};
pub use conversions::{ByClass, ByFrom, ByIoError, from_until};
pub use hooks::{async_fallback, fallback, map_err, never, on_retry, reopen, retry_ok, run, until};
pub use matching::{MayBorrow, Owned, name, pattern};
pub use report_ladder::{see, see_borrowing, see_static};
pub use results::{fail_poll, fail_with, fallback_due, from_error, last_error, shutdown_error, split};
pub use used_up::{probe, probe_field};
pub use values::{Moved, copy, copy_mut, cost, count, factor, policy};

#[cfg(not(feature = "std"))]
pub use crate::call::without_std::Site;
pub use crate::error::filter::UNFILTERED;
#[cfg(feature = "catalog")]
pub use crate::settings::catalog::linked as catalog;

with_std! {
    mod choices;
    mod class;
    mod classes_in_on;
    mod commit;
    mod faults;
    mod matching_classes;
    mod restore;
    pub mod transaction;

    pub use choices::{FutureSignal, Shutdown, is_set_now, offer, with_deadline};
    pub use class::{AnyError, judge, read_with};
    pub use classes_in_on::{first_reading, in_on};
    pub use commit::{async_commit_step, begin_commit, commit_answered, commit_failed, commit_step, of_transaction, step_result};
    pub use conversions::{Converts, from_breaker, from_limiter, from_timeout};
    pub use faults::{Faults, end_of_endless};
    pub use restore::{Loan, at_once, handles};
    pub use retry_macros::{commit, error_class};

    pub use crate::call::options::Nested;
    pub use crate::call::site::{NamedGuard, Site};
    pub use crate::call::stream::Outlet;
}
