//! The loop of a sync function with no option that needs more.
//!
//! Such a body can be a closure that outlives its attempts. The first attempt then runs outside any loop, and a success
//! pays for none of the registers that the loop would hold.

use super::Outcome;
use crate::call::{Call, Site};
use crate::platform::switches;

/// `failed` passes an error on to [`Call::failed`], with the function's filter.
#[inline(always)]
pub fn call_blocking<R: Outcome>(
    site: &'static Site,
    mut attempt: impl FnMut() -> R,
    failed: impl Fn(&mut Call, &R::Error) -> bool,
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
    failed: impl Fn(&mut Call, &R::Error) -> bool,
) -> R {
    let mut call = Call::new();
    call.begin(site);
    loop {
        let result = first.take().unwrap_or_else(&mut attempt);
        match result.split() {
            Ok(_) => call.succeeded(None),
            Err(error) if failed(&mut call, error) => {}
            Err(_) => {
                drop(result);
                call.wait_blocking();
                continue;
            }
        }
        return result;
    }
}
