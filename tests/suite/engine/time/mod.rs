//! Clocks and timers.

mod own_sleep;
mod reused_timers;
