//! Tells overload from failures that only look like it, such as the 503s of one dead server among four.
//!
//! A full service refuses at least half of the attempts at twice the load. So if the share is much the same at two loads
//! that are further apart than that, the load is not the cause, and no cut can cure it.

const FEWEST_SAMPLES: u8 = 16;
const MOST_SAMPLES: u8 = 64;
/// More is an outage, in which the limit should fall whatever the cause.
const MOST_SHARE: f32 = 0.6;

/// The share of overloaded attempts, for each power of two of the load at which they started.
#[derive(Default)]
pub(super) struct Background([Tally; 14]);

#[derive(Clone, Copy, Default)]
struct Tally {
    share: f32,
    samples: u8,
}

impl Background {
    fn level(&self, load: usize) -> usize {
        (load.max(1).ilog2() as usize).min(self.0.len() - 1)
    }

    pub(super) fn add(&mut self, load: usize, is_overload: bool) {
        let tally = &mut self.0[self.level(load)];
        tally.samples = (tally.samples + 1).min(MOST_SAMPLES);
        tally.share += (f32::from(u8::from(is_overload)) - tally.share) / f32::from(tally.samples);
    }

    /// The share that has nothing to do with the load, as far as is known near this one.
    pub(super) fn share_near(&self, load: usize) -> f64 {
        let here = self.level(load);
        let known = |level: usize| self.0.get(level).filter(|tally| tally.samples >= FEWEST_SAMPLES).map(|t| t.share);
        let alike = |level: usize| {
            let (low, high) = known(level).zip(known(level + 2))?;
            let share = (low + high) / 2.0;
            ((high - low).abs() < (1.0 - low) / 4.0 && share < MOST_SHARE).then_some(share)
        };
        (here.saturating_sub(3)..=here + 1).filter_map(alike).fold(0.0, f32::max).into()
    }
}
