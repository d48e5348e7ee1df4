//! All that generated code names. It is not part of the API.

#![allow(missing_docs, missing_debug_implementations)]

pub use core::option::Option::{None, Some};
pub use core::result::Result::{Err, Ok};

#[cfg(not(feature = "std"))]
pub use crate::engine::call::without_std::Site;
pub use crate::engine::call::{Call, Judgement, Ready};
pub use crate::engine::computed::Computed;
#[cfg(feature = "chaos")]
pub use crate::engine::error::InjectedFault;
pub use crate::engine::generated::chain_ladder::{
    exposed, hidden, hidden_borrowing, shown, shown_borrowing,
};
pub use crate::engine::generated::closure::{error_of_closure, known, result_of_closure};
pub use crate::engine::generated::conversions::{ByClass, ByFrom, ByIoError, from_until};
pub use crate::engine::generated::hooks::{
    async_fallback, fallback, map_err, never, on_retry, reopen, retry_ok, run, unknown_refusal,
    until,
};
pub use crate::engine::generated::matching::{MayBorrow, Owned, name, pattern};
pub use crate::engine::generated::report_ladder::{see, see_borrowing, see_static};
pub use crate::engine::generated::results::{
    fail_poll, fail_with, fallback_due, from_error, last_error, shutdown_error, split,
};
pub use crate::engine::generated::used_up::{probe, probe_field};
pub use crate::engine::generated::values::{Moved, copy, copy_mut, cost, count, factor, policy};
#[cfg(feature = "catalog")]
pub use crate::extensions::settings::catalog::linked as catalog;
#[cfg(feature = "chaos")]
pub use crate::extensions::testing::chaos::{
    conversions::{ByDriver, Faults, MakesFaults},
    guard::ChaosGuard,
    steps::NextSteps,
    symptom::Exposure,
};

#[cfg(feature = "std")]
mod choices;
#[cfg(feature = "std")]
pub(super) mod computed_names;

#[cfg(feature = "std")]
pub use choices::{FutureSignal, Shutdown, offer, with_deadline};
#[cfg(feature = "std")]
pub use computed_names::renamed;
#[cfg(feature = "std")]
pub use retry_macros::{commit, error_class};

#[cfg(feature = "std")]
pub use crate::engine::attempt_state::AttemptState;
#[cfg(feature = "std")]
pub use crate::engine::breaker::BreakerGuard;
#[cfg(feature = "std")]
pub use crate::engine::budget::BudgetGuard;
#[cfg(feature = "std")]
pub use crate::engine::error::class::reading_by;
#[cfg(feature = "std")]
pub use crate::engine::generated::class::{AnyError, judge, read_with};
#[cfg(feature = "std")]
pub use crate::engine::generated::classes_in_on::{Classes, in_on};
#[cfg(feature = "std")]
pub use crate::engine::generated::commit::{
    async_commit_step, begin_commit, commit_answered, commit_failed, commit_step, note_request,
    of_transaction, step_result,
};
#[cfg(feature = "std")]
pub use crate::engine::generated::conversions::{
    Converts, end_of_endless, from_breaker, from_limiter, from_timeout,
};
#[cfg(feature = "std")]
pub use crate::engine::guard::{Interruption, Nesting, Priority, Refusal, TimeLimits, Times};
#[cfg(feature = "std")]
pub use crate::engine::key::Key;
#[cfg(feature = "std")]
pub use crate::engine::named_guard::{NamedGuard, Room};
#[cfg(feature = "std")]
pub use crate::engine::site::Site;
#[cfg(feature = "std")]
pub use crate::engine::time::signal::is_set_now;
#[cfg(feature = "std")]
pub use crate::extensions::hedging::{HedgeAfter, Hedger, Race};
#[cfg(feature = "std")]
pub use crate::extensions::limiter::{KeyedLimiter, LimiterGuard};
#[cfg(feature = "std")]
pub use crate::extensions::restore::{Loan, at_once, handles};
#[cfg(feature = "std")]
pub use crate::extensions::streams::Outlet;
#[cfg(feature = "std")]
pub use crate::extensions::transactions as transaction;
