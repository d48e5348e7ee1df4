//! The loop of a sync function with no option that needs more.
//!
//! Such a body can be a closure that outlives its attempts. The first attempt then runs outside any loop, and a success
//! pays for none of the registers that the loop would hold.

use super::Outcome;
use crate::call::{Call, NamedGuards, Pass, Site};
use crate::platform::switches;

/// `failed` passes an error on to [`Call::failed`], with the function's filter.
#[inline(always)]
pub fn call_blocking<R: Outcome>(
    site: &'static Site,
    mut attempt: impl FnMut() -> R,
    failed: impl Fn(&mut Call, &R::Error) -> Option<bool>,
) -> R {
    if switches::any_on() {
        return go_on(site, None, attempt, failed);
    }
    let first = attempt();
    if first.split().is_ok() { first } else { go_on(site, Some(first), attempt, failed) }
}

#[cold]
#[inline(never)]
fn go_on<R: Outcome>(
    site: &'static Site,
    mut first: Option<R>,
    mut attempt: impl FnMut() -> R,
    failed: impl Fn(&mut Call, &R::Error) -> Option<bool>,
) -> R {
    let mut call = Call::new();
    call.begin(site);
    loop {
        let result = first.take().unwrap_or_else(&mut attempt);
        match result.split() {
            Ok(_) => call.succeeded_plainly(),
            Err(error) if failed(&mut call, error).is_some() => {}
            Err(_) => {
                drop(result);
                call.wait_blocking();
                continue;
            }
        }
        return result;
    }
}

/// The same for one that also names a breaker or a budget. `go_on` is its loop, which takes over whatever is not a plain
/// success: with the first result, if that attempt has been made.
#[inline(always)]
pub fn call_guarded<R: Outcome, F: FnMut() -> R>(
    guards: NamedGuards,
    mut attempt: F,
    go_on: impl FnOnce(Option<(R, Pass)>, F) -> R,
) -> R {
    #[cold]
    #[inline(never)]
    fn apart<R, F>(first: Option<(R, Pass)>, attempt: F, go_on: impl FnOnce(Option<(R, Pass)>, F) -> R) -> R {
        go_on(first, attempt)
    }
    let Some(pass) = guards.pass() else { return apart(None, attempt, go_on) };
    let first = attempt();
    if first.split().is_ok() && pass.is_success_no_news() { first } else { apart(Some((first, pass)), attempt, go_on) }
}
