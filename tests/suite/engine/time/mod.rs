//! Clocks and timers.

mod own_sleep;
