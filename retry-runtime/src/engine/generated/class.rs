//! What a class that `error_class!` defines is made of.

use std::error::Error;
use std::ops::Deref;

use crate::engine::error::chain::Link;
use crate::engine::error::{Reader, Reading};
use crate::engine::failure::{Match, rules_out, verdicts};
use crate::engine::policy::Verdict;

/// Lets the alternatives of a class be tested as those of a function are.
pub struct AnyError<'a>(pub Link<'a>);

impl Deref for AnyError<'_> {
    type Target = dyn Error;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

/// A class in `on` brings its drivers along.
pub fn read_with(drivers: &[Reader], on: &[&Match], link: Link<'_>) -> Option<Reading> {
    let by_classes = || {
        on.iter()
            .map(|class| class.reading)
            .find(|reading| reading.cause.is_some())
    };
    drivers
        .iter()
        .find_map(|read| read(link))
        .or_else(by_classes)
}

/// `on` and `except` have looked at the whole chain from this link down, and `known` at the link
/// alone.
pub fn judge(known: Option<&Reading>, on: &[&Match], except: &[&Match]) -> Option<Verdict> {
    let known = known.copied();
    if rules_out(except, known.and_then(|known| known.cause)) {
        return Some(Verdict::Stop);
    }
    let known = known.and_then(|known| {
        Some(known.verdict()?.and(if known.is_conflict() {
            Verdict::Conflict
        } else {
            Verdict::Retry
        }))
    });
    verdicts(on)
        .chain(known.filter(|known| known.retries()))
        .reduce(Verdict::and)
        .or(known)
}
