//! One call of an annotated function, as the generated loop drives it.

#![allow(missing_docs, missing_debug_implementations, reason = "public only to generated code")]

#[warn(missing_docs, missing_debug_implementations)]
mod retry_info;
mod rules;
#[cfg(not(feature = "std"))]
mod without_std;

pub use retry_info::RetryInfo;
pub use rules::seeded;
use rules::{Parts, Rules};
#[cfg(not(feature = "std"))]
pub use without_std::{Call, Options, RunningAttempt, Site};

with_std! {
    #[warn(missing_docs, missing_debug_implementations)]
    mod attempt;
    mod hedge;
    mod inlined;
    mod judge;
    mod options;
    mod outcome;
    mod own_wait;
    mod pass;
    mod queue;
    mod race;
    #[warn(missing_docs, missing_debug_implementations)]
    mod retry_state;
    mod running;
    mod site;
    mod state;
    mod wait;

    pub use attempt::{Attempt, AttemptNotes};
    pub use hedge::{HedgeAfter, Hedger, Judged};
    pub use inlined::Call;
    pub use options::{Demand, Nested, Options};
    pub use pass::{NamedGuards, Pass};
    pub use queue::{Admission, Refusal};
    pub use race::{Race, Settled};
    pub use retry_state::RetryState;
    pub use running::RunningAttempt;
    pub use site::{FirstNamed, NamedGuard, Site};
}
