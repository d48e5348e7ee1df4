//! Rates, and this process's share of them.

use std::time::Duration;

use crate::engine::policy::LONGEST;
use crate::engine::window::SHORTEST;

/// A share is in millionths.
pub(super) const WHOLE: u32 = 1_000_000;
/// Enough for a second, a minute, an hour and a day.
pub(crate) const MOST_RATES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rate {
    pub(super) units: u64,
    pub(super) per: Duration,
    millionths: u32,
}

impl Rate {
    pub(super) fn new(units: u64, per: Duration) -> Self {
        Self {
            units: units.max(1),
            per: per.clamp(SHORTEST, LONGEST),
            millionths: WHOLE,
        }
    }

    pub(super) fn whole(self) -> Self {
        Self {
            millionths: WHOLE,
            ..self
        }
    }

    pub(super) fn share(self) -> f64 {
        f64::from(self.millionths) / f64::from(WHOLE)
    }

    pub(super) fn own_units(self) -> f64 {
        self.units as f64 * self.share()
    }

    /// The time that pays for this many units.
    pub(super) fn time_for(self, units: f64) -> Duration {
        Duration::from_nanos((units * self.per.as_nanos() as f64 / self.own_units()).ceil() as u64)
    }

    pub(super) fn units_in(self, time: Duration) -> f64 {
        time.div_duration_f64(self.per) * self.own_units()
    }
}

/// The shortest period first. An array, so that the settings are `Copy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rates([Option<Rate>; MOST_RATES]);

impl Rates {
    pub(super) const NONE: Self = Self([None; MOST_RATES]);

    #[inline]
    pub(super) fn shortest(&self) -> Option<Rate> {
        self.0[0]
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Rate> {
        self.0.iter().flatten().copied()
    }

    pub(super) fn with(self, new: Rate) -> Self {
        let shorter = self.iter().filter(|rate| rate.per < new.per);
        let longer = self.iter().filter(|rate| rate.per > new.per);
        let mut all = Vec::from_iter(shorter.chain([new]).chain(longer));
        // One too many: the two longest become one that holds both.
        if let Some([shorter, longer]) = all.get_mut(MOST_RATES - 1..) {
            *shorter = Rate::new(shorter.units.min(longer.units), longer.per);
        }
        Self(std::array::from_fn(|index| all.get(index).copied()))
    }

    pub(super) fn with_share(self, millionths: u32) -> Self {
        Self(
            self.0
                .map(|rate| rate.map(|rate| Rate { millionths, ..rate })),
        )
    }
}
