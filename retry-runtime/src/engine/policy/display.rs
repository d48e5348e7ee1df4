//! Writes a policy in the attribute's grammar.

use core::fmt;

use super::{Backoff, DEFAULT_CAP, Jitter, Policy};

/// Writes the count, the base, the jitter and whatever else is not the default, in a form that
/// `FromStr` reads back.
impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (max, base, cap, backoff, factor, jitter, deadline, _, reset_after) = self.effective();
        write!(
            f,
            "max = {}, base = {}",
            if self.is_forever() {
                &"\"forever\"" as &dyn fmt::Display
            } else {
                &max
            },
            Quoted(base)
        )?;
        if cap != DEFAULT_CAP.max(base) {
            write!(f, ", cap = {}", Quoted(cap))?;
        }
        f.write_str(match backoff {
            Backoff::Exponential => "",
            Backoff::Constant => ", backoff = \"constant\"",
            Backoff::Linear => ", backoff = \"linear\"",
            Backoff::Fibonacci => ", backoff = \"fibonacci\"",
        })?;
        if factor != self.default_growth() {
            write!(f, ", factor = {factor}")?;
        }
        f.write_str(", jitter = \"")?;
        write_jitter(f, jitter)?;
        f.write_str("\"")?;
        if let Some(deadline) = deadline {
            write!(f, ", deadline = {}", Quoted(deadline))?;
        }
        if self.longest_hint() != Self::new().longest_hint() {
            write!(f, ", max_hint = {}", Quoted(self.max_hint))?;
        }
        reset_after.map_or(Ok(()), |healthy| {
            write!(f, ", reset_after = {}", Quoted(healthy))
        })
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Policy({self})")
    }
}

fn write_jitter(f: &mut fmt::Formatter<'_>, jitter: Jitter) -> fmt::Result {
    let percent = |millionths: u32| f64::from(millionths) / 10_000.0;
    match jitter {
        Jitter::None => f.write_str("none"),
        Jitter::Full => f.write_str("full"),
        Jitter::Equal => f.write_str("equal"),
        Jitter::Decorrelated => f.write_str("decorrelated"),
        Jitter::Spread(below, above) if below == above => write!(f, "{}%", percent(above)),
        Jitter::Spread(0, above) => write!(f, "+{}%", percent(above)),
        Jitter::Spread(below, above) => write!(f, "-{}%+{}%", percent(below), percent(above)),
    }
}

/// Nanoseconds, in the largest unit that holds them exactly.
struct Quoted(u64);

impl fmt::Display for Quoted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SECOND: u64 = 1_000_000_000;
        const UNITS: [(u64, &str); 5] = [
            (3600 * SECOND, "h"),
            (60 * SECOND, "m"),
            (SECOND, "s"),
            (1_000_000, "ms"),
            (1_000, "us"),
        ];
        match UNITS
            .into_iter()
            .find(|(size, _)| self.0 >= *size && self.0 % size == 0)
        {
            Some((size, unit)) => write!(f, "\"{}{unit}\"", self.0 / size),
            None => write!(f, "\"{}ns\"", self.0),
        }
    }
}
