//! Calls that are made by hand, without the attribute.

mod driven_by_hand;
mod retry_state;
