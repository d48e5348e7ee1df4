//! All of the wait arithmetic, in nanoseconds.

use core::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::{Backoff, Jitter, MILLION, Policy};
use crate::engine::span::Span;

/// What one call remembers between waits. The policy comes with each question, as an override may
/// change it mid-call.
#[derive(Clone, Debug, Default)]
pub(crate) struct Schedule {
    retries: u32,
    /// Those of the retries that do not count towards `max`.
    uncounted: u32,
    previous: u64,
    own_wait: Option<Duration>,
    /// It is seeded for the first wait that has any jitter, which takes a system call.
    random: Option<Xoshiro256PlusPlus>,
}

impl Schedule {
    pub(crate) fn start_over(&mut self) {
        self.retries = 0;
        self.uncounted = 0;
        self.previous = 0;
    }

    pub(crate) fn counted_retries(&self) -> u32 {
        self.retries.saturating_sub(self.uncounted)
    }

    pub(crate) fn leave_next_uncounted(&mut self) {
        self.uncounted = self.uncounted.saturating_add(1);
    }

    /// An override may allow more retries than the closure was written for. Its last wait then
    /// repeats.
    pub(crate) fn own_wait(
        &mut self,
        policy: &Policy,
        backoff: &mut dyn FnMut(u32) -> Duration,
    ) -> Option<Duration> {
        if self.retries < policy.own_waits {
            self.own_wait = Some(backoff(self.retries));
        }
        self.own_wait.filter(|_| policy.own_waits > 0)
    }

    pub(crate) fn next(&mut self, policy: &Policy, seed: &dyn Fn() -> u64) -> Span {
        let cap = policy.cap_nanos();
        let plain = grown(policy, self.retries).min(cap);
        let (low, high) = match policy.jitter.unwrap_or_default() {
            Jitter::None => (plain, plain),
            Jitter::Full => (0, plain),
            Jitter::Equal => (plain.div_ceil(2), plain),
            Jitter::Decorrelated => (
                policy.base,
                (policy.growth() * self.previous.max(policy.base) as f64) as u64,
            ),
            Jitter::Spread(below, above) => spread(plain, below, above, cap),
        };
        self.retries = self.retries.saturating_add(1);
        self.previous = self.draw(low, high, seed).min(cap);
        Span::from_nanos(self.previous)
    }

    fn draw(&mut self, low: u64, high: u64, seed: &dyn Fn() -> u64) -> u64 {
        if high <= low {
            return low;
        }
        self.random
            .get_or_insert_with(|| Xoshiro256PlusPlus::seed_from_u64(seed()))
            .random_range(low..=high)
    }

    /// What to add to `wait` so that callers that got the same hint still come back apart: up to a
    /// tenth of the hint. `max_hint` may narrow that to a hundredth, and `room` to nothing.
    pub(crate) fn hint_jitter(
        &mut self,
        policy: &Policy,
        hint: Span,
        wait: Span,
        room: Span,
        seed: &dyn Fn() -> u64,
    ) -> Span {
        if !policy.has_jitter() {
            return Span::ZERO;
        }
        let below_max_hint = policy.longest_hint().minus(wait).nanos();
        let most = below_max_hint.max(hint.nanos() / 100).min(room.nanos());
        // A draw that is too long wraps around, since cutting it off would pile the callers up on
        // the limit.
        Span::from_nanos(self.draw(0, hint.nanos() / 10, seed) % (most + 1))
    }
}

/// The wait before retry `n`, counted from 0, without cap or jitter.
fn grown(policy: &Policy, n: u32) -> u64 {
    if n == 0 {
        return policy.base;
    }
    let factor = policy.growth();
    let whole_factor = factor as u64;
    let multiple = match policy.backoff {
        Backoff::Constant => 1,
        Backoff::Linear => u64::from(n) + 1,
        Backoff::Fibonacci => fibonacci(n),
        Backoff::Exponential if whole_factor as f64 == factor => whole_factor.saturating_pow(n),
        // The cast saturates, and turns the NaN of 0 × ∞ into 0.
        Backoff::Exponential => return (policy.base as f64 * power(factor, n) + 0.5) as u64,
    };
    policy.base.saturating_mul(multiple)
}

fn fibonacci(n: u32) -> u64 {
    // It has saturated by the 100th term.
    (0..n.min(100))
        .fold((1_u64, 1_u64), |(this, next), _| {
            (next, this.saturating_add(next))
        })
        .0
}

/// `core` has no `powi`.
fn power(mut square: f64, mut exponent: u32) -> f64 {
    let mut product = 1.0;
    while exponent > 0 {
        if exponent % 2 == 1 {
            product *= square;
        }
        square *= square;
        exponent /= 2;
    }
    product
}

fn spread(plain: u64, below: u32, above: u32, cap: u64) -> (u64, u64) {
    let scale = |value: u64, by: u64, over: u64| {
        (u128::from(value) * u128::from(by) / u128::from(over)) as u64
    };
    let low = plain - scale(plain, below.into(), MILLION.into());
    let high = plain + scale(plain, above.into(), MILLION.into());
    // Cutting the range off at the cap would pile the callers up on it.
    if high > cap {
        (scale(low, cap, high), cap)
    } else {
        (low, high)
    }
}
