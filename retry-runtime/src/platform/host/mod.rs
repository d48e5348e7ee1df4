//! The clock, the timers and the randomness of the machine, beneath any sandbox. Each kind of host has the same functions.

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
mod system;
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub(crate) use system::*;

#[cfg(all(target_family = "wasm", target_os = "unknown", feature = "js"))]
mod js;
#[cfg(all(target_family = "wasm", target_os = "unknown", feature = "js"))]
pub(crate) use js::*;

#[cfg(all(target_family = "wasm", target_os = "unknown", not(feature = "js")))]
mod timeless;
#[cfg(all(target_family = "wasm", target_os = "unknown", not(feature = "js")))]
pub(crate) use timeless::*;
