#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "public only to generated code"
)]

use super::policy::Policy;

/// The settings of a call that are only known at run time. Each takes the place of its site's.
#[derive(Default)]
pub struct Computed {
    pub policy: Option<Policy>,
    pub seed: Option<u64>,
    pub warn_after: Option<u32>,
}
