//! The clock and the timers of the machine, beneath any simulation. Each kind of host has the same
//! functions.

#[cfg(any(
    not(feature = "tokio"),
    all(target_family = "wasm", target_os = "unknown")
))]
mod no_reused_timer;

#[cfg(not(all(target_family = "wasm", target_os = "unknown", feature = "js")))]
mod system;
#[cfg(not(all(target_family = "wasm", target_os = "unknown", feature = "js")))]
pub(crate) use system::*;

#[cfg(all(target_family = "wasm", target_os = "unknown", feature = "js"))]
mod js;
#[cfg(all(target_family = "wasm", target_os = "unknown", feature = "js"))]
pub(crate) use js::*;

#[cfg(all(target_family = "wasm", target_os = "unknown", not(feature = "js")))]
compile_error!(
    "`std` has no clock, timer or randomness on this target; switch on retry-runtime's feature \
     `js`, or take only `macros` and give each function a `sleep` and a `seed`"
);
