//! The generator behind jitter: Blackman and Vigna's xoshiro256++, seeded by SplitMix64.
//!
//! It is spelt out here because a seed must give the same waits in every release, which no dependency promises.

#[derive(Clone, Debug)]
pub(crate) struct Random([u64; 4]);

impl Random {
    pub(crate) fn new(mut seed: u64) -> Self {
        let mut word = || {
            seed = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let mixed = (seed ^ (seed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
            mixed ^ (mixed >> 31)
        };
        Self([word(), word(), word(), word()])
    }

    pub(crate) fn next(&mut self) -> u64 {
        let [a, b, c, d] = self.0;
        self.0 = [a ^ b ^ d, a ^ b ^ c, a ^ c ^ (b << 17), (b ^ d).rotate_left(45)];
        a.wrapping_add(d).rotate_left(23).wrapping_add(a)
    }

    /// Uniform in `low..=high`, by Canon's method: a second draw settles a product that falls near a boundary.
    pub(crate) fn between(&mut self, low: u64, high: u64) -> u64 {
        let count = u128::from(high.saturating_sub(low)) + 1;
        let mut product = u128::from(self.next()) * count;
        if u128::from(product as u64) + count > 1 << 64 {
            product += (u128::from(self.next()) * count) >> 64;
        }
        low + (product >> 64) as u64
    }
}
