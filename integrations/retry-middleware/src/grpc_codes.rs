//! The codes of `grpc-status` that the layer acts on.

use retry_runtime::codes;

pub(crate) const CANCELLED: u8 = 1;
pub(crate) const DEADLINE_EXCEEDED: u8 = 4;
pub(crate) const RESOURCE_EXHAUSTED: u8 = 8;
const ABORTED: u8 = 10;
pub(crate) const UNAVAILABLE: u8 = 14;

/// A definite refusal, or a conflict.
pub(crate) fn is_grpc_refusal(code: u8) -> bool {
    codes::is_refusal_grpc(code.into()) || code == ABORTED
}
