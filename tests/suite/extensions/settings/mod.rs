//! Settings at run time.

mod files;
mod operators_switches;
mod overrides;
