//! The sentence that a documented function gains.

use crate::options::grammar::{DEFAULT_BASE, Given};
use crate::options::{Backoff, Jitter};

/// Beyond this many retries, the sum is left out rather than computed.
const MOST_SUMMED: u32 = 10_000;

pub(crate) fn describe(policy: &Given, is_long_lived: bool, is_poll: bool) -> String {
    if let Some(deadline) = policy
        .deadline
        .filter(|_| is_poll && policy.max.or(policy.attempts).is_none())
    {
        return format!("Polls for up to {}.", readable(deadline.as_secs_f64()));
    }
    if policy.is_forever || is_long_lived && policy.max.or(policy.attempts).is_none() {
        return "Retries with no limit on attempts.".to_owned();
    }
    let retries = policy
        .max
        .or(policy.attempts.map(|attempts| attempts - 1))
        .unwrap_or(3);
    let count = match retries {
        0 => return "Does not retry.".to_owned(),
        1 => "Retries once".to_owned(),
        _ => format!("Retries up to {retries} times"),
    };
    if policy.reset_after.is_some() || is_long_lived {
        return format!("{count} in a row.");
    }
    let sum = (retries <= MOST_SUMMED).then(|| longest_total(policy, retries));
    match sum
        .into_iter()
        .chain(policy.deadline.map(|deadline| deadline.as_secs_f64()))
        .reduce(f64::min)
    {
        Some(seconds) => format!("{count}, waiting at most {} in all.", readable(seconds)),
        None => format!("{count}."),
    }
}

/// In seconds, if every draw of the jitter is the highest.
fn longest_total(policy: &Given, retries: u32) -> f64 {
    let base = policy.base.unwrap_or(DEFAULT_BASE).as_secs_f64();
    let cap = policy.cap.map_or(base.max(30.0), |cap| cap.as_secs_f64());
    let (mut total, mut wait, mut before) = (0.0, base, 0.0);
    for _ in 0..retries {
        let (longest, next) = match (policy.jitter, policy.backoff) {
            (Some(Jitter::Decorrelated), _) => {
                let longest = wait * policy.factor.unwrap_or(3.0);
                (longest, longest)
            }
            (_, Some(Backoff::Constant)) => (wait, wait),
            (_, Some(Backoff::Linear)) => (wait, wait + base),
            (_, Some(Backoff::Fibonacci)) => (wait, wait + before),
            (_, Some(Backoff::Exponential) | None) => (wait, wait * policy.factor.unwrap_or(2.0)),
        };
        let above = if let Some(Jitter::Spread(_, above)) = policy.jitter {
            above
        } else {
            0.0
        };
        total += (longest * (1.0 + above)).min(cap);
        (before, wait) = (wait, next.min(cap));
    }
    total
}

/// Rounded up to hundredths of its unit.
fn readable(seconds: f64) -> String {
    let (size, unit) = match seconds {
        7200.0.. => (3600.0, "h"),
        120.0.. => (60.0, "min"),
        1.0.. => (1.0, "s"),
        _ => (0.001, "ms"),
    };
    // The allowance keeps a rounding error in the sum from adding a hundredth.
    format!(
        "{} {unit}",
        (seconds / size * 100.0 - 1e-6).max(0.0).ceil() / 100.0
    )
}
